#pragma once

// Divides batch-norm's tensors into parts that stay in the L2 cache between its two passes.

#include <vector>

#include "backends/cuda/runtime.h"

namespace passl::cuda {

/// Some channels of some batch-norm groups. Its statistics depend on nothing outside it.
struct Slab {
  int64_t first_group;
  int64_t groups;
  int64_t first_channel;
  int64_t channels;
};

/// The bytes of a cache line. A slab with narrower rows would take as much of the cache.
constexpr int64_t kLineBytes = 128;

/// Divides the x of an op::BatchNorm or op::BatchNormGrad into slabs, in the order in which to take
/// them. The last groups come first, since the previous kernel has left those in the cache.
///
/// There are no slabs if the operation makes only one pass, or if the cache is too small for them.
std::vector<Slab> slabs_of(const Operation& operation, const Device& device);

}  // namespace passl::cuda
