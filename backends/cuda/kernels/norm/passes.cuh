#pragma once

// The order of batch-norm's launches. A first pass over the data leaves sums for each chunk, a
// small kernel merges those, and a second pass writes the result. All three take one slab at a
// time, so that the second pass reads from the L2 cache.

#include <vector>

#include "backends/cuda/kernels/tiling.cuh"

namespace passl::cuda {

/// The work of one launch. Its first blocks make the second pass over one slab, and the others make
/// the first pass over the next. Either tiling may be empty.
struct Passes {
  template <class P>
  Grid grid() const {
    return {second.blocks() + first.blocks(), Tile<P>::kSharedFloats};
  }

  /// Calls one of the two functions with the calling thread's tile.
  template <class P, class First, class Second>
  __device__ void share(const First& first_pass, const Second& second_pass) const {
    if (blockIdx.x < second.blocks()) {
      const Tile<P> tile(second, Order::forwards);
      if (tile.is_active()) second_pass(second, tile);
    } else {
      first_pass(first, Tile<P>(first, Order::backwards));
    }
  }

  Tiling first{};
  Tiling second{};
};

/// Returns the tiling of each of an operation's slabs, or that of all of x if it has none. A
/// multiprocessor holds `resident_blocks` of the kernel.
template <class P>
std::vector<Tiling> tilings_of(const Operation& operation, int64_t groups, int resident_blocks,
                               const Device& device) {
  const TensorType& x = operation.inputs[0];
  const int64_t wave = int64_t{resident_blocks} * device.multiprocessors;
  // Narrow bands give a slab fewer chunks, which shortens the merge between its passes.
  const Tiling::Limits limits{wave, std::min<int64_t>(kLineBytes / sizeof(P), kWarp)};
  std::vector<Tiling> tilings;
  for (const Slab& slab : slabs_of(operation, device))
    tilings.emplace_back(x, groups, P::kSize, slab, limits);
  if (tilings.empty())
    return {Tiling(x, groups, P::kSize, {0, groups, 0, x.columns()}, {2 * wave})};
  return tilings;
}

/// The slabs take turns with one array of partial results.
inline size_t partial_bytes(const std::vector<Tiling>& tilings, int fields) {
  size_t most = 0;
  for (const Tiling& tiling : tilings) most = std::max(most, tiling.partial_bytes(fields));
  return most;
}

/// Calls `launch_passes(Passes)` and `launch_merge(Tiling)` in turn.
template <class LaunchPasses, class LaunchMerge>
void launch_in_slabs(const std::vector<Tiling>& tilings, bool has_second_pass,
                     const LaunchPasses& launch_passes, const LaunchMerge& launch_merge) {
  Tiling merged;
  for (const Tiling& tiling : tilings) {
    launch_passes(Passes{.first = tiling, .second = merged});
    launch_merge(tiling);
    if (has_second_pass) merged = tiling;
  }
  if (has_second_pass) launch_passes(Passes{.second = merged});
}

/// In a merge, each block takes one channel of the slab.
__device__ inline int64_t merged_channel(const Tiling& tiling) {
  return tiling.slab.first_channel + blockIdx.x;
}

/// In a merge, each warp takes one of the slab's groups at a time.
template <class Body>
__device__ void for_each_merged_group(const Tiling& tiling, const Body& body) {
  for (int64_t i = thread_index() / kWarp; i < tiling.slab.groups; i += kWarps)
    body(tiling.slab.first_group + i);
}

/// Adds the warps' shares to a channel's total over all groups. The slab with the last group is
/// taken first, and starts the total. The whole block must call it.
__device__ inline void add_to_total(const Tiling& tiling, float share, float* totals) {
  const float sum = across_warps(share);
  if (thread_index() != 0) return;
  const bool starts = tiling.slab.first_group + tiling.slab.groups == tiling.groups.count;
  float& total = totals[merged_channel(tiling)];
  total = starts ? sum : total + sum;
}

}  // namespace passl::cuda
