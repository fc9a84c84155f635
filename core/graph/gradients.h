#pragma once

#include <span>
#include <vector>

#include "core/graph/graph.h"

namespace passl {

/// Appends the backward pass of the scalar `loss` to its graph, and returns its gradient with
/// respect to each of `sources`. Only what lies between them is differentiated. If there is a
/// scalar `scale`, the pass starts from that in the place of 1, which multiplies every gradient.
std::vector<Tensor> gradients(Tensor loss, std::span<const Tensor> sources, Tensor scale = {});

}  // namespace passl
