#pragma once

// The layers of DINOv2-S and ConvNeXt-T as a workload, which one part checks and another times.

#include <vector>

#include "core/operations/operation.h"
#include "tests/gpu_check/parts.h"

namespace passl::test {

/// Returns one operation of each shape that these networks have, for a batch of `images`. On a GPU
/// they have their real sizes, for images of 224 px, and attention also comes for 518 px.
std::vector<Operation> vit_and_convnext_layers(const Site& site, DType dtype, int64_t images);

/// Returns the size of the batch at which those layers are checked and timed.
inline int64_t layer_batch(const Site& site) { return site.pick(128, 4, 4); }

}  // namespace passl::test
