#pragma once

// The division of work for kernels that reduce over the rows of a matrix, as batch-norm does.

#include <bit>

#include "backends/cuda/kernels/pack.cuh"
#include "backends/cuda/slabs.h"
#include "core/graph/groups.h"

namespace passl::cuda {

/// Divides a matrix whose rows are in groups, or a slab of one, among the blocks of a kernel that
/// keeps sums or coefficients for each column.
///
/// A block takes one chunk of a group's rows, and a band of up to 32 packs of its columns. Each
/// thread stays on one pack of columns, so their coefficients and sums stay in its registers, while
/// a warp still reads consecutive addresses.
struct Tiling {
  struct Limits {
    int64_t blocks;  // exceeded only if there are more groups times bands
    int64_t lanes = kWarp;
  };

  /// Makes a tiling that has no blocks.
  Tiling() = default;

  Tiling(const TensorType& x, int64_t group_count, int pack_size, const Device& device)
      : Tiling(x, group_count, pack_size, {0, group_count, 0, x.columns()},
               {kResidentBlocks * device.multiprocessors}) {}

  Tiling(const TensorType& x, int64_t group_count, int pack_size, const Slab& part, Limits most)
      : groups{x.shape.front(), group_count},
        slab(part),
        pixels(x.rows() / groups.images),
        channels(x.columns()),
        packs(channels / pack_size),
        lanes(static_cast<int>(
            std::bit_ceil<uint64_t>(std::min(slab.channels / pack_size, most.lanes)))),
        bands(ceil_div<int64_t>(slab.channels / pack_size, lanes)) {
    constexpr int kFewestRowsForAThread = 4;
    const int64_t wanted = most.blocks / (bands * slab.groups);
    const int64_t step = kThreads / lanes;
    chunk_rows = ceil_div(rows(slab.first_group), std::max<int64_t>(wanted, 1) * step) * step;
    chunk_rows = std::max(chunk_rows, kFewestRowsForAThread * step);
    chunks = ceil_div(rows(slab.first_group), chunk_rows);
  }

  constexpr int64_t rows(int64_t group) const { return groups.size(group) * pixels; }
  /// The last chunks of a smaller group may be empty.
  constexpr int64_t rows(int64_t group, int64_t chunk) const {
    const int64_t left = rows(group) - chunk * chunk_rows;
    return left < 0 ? 0 : (left < chunk_rows ? left : chunk_rows);
  }
  constexpr int64_t blocks() const { return slab.groups * chunks * bands; }

  /// Returns the index of the first chunk's partial result, in an array of [the slab's groups, its
  /// channels, fields, chunks].
  constexpr int64_t partials_of(int64_t group, int64_t channel, int field, int fields) const {
    const int64_t place = (group - slab.first_group) * slab.channels + channel - slab.first_channel;
    return (place * fields + field) * chunks;
  }
  size_t partial_bytes(int fields) const {
    return aligned(slab.groups * slab.channels * fields * chunks * sizeof(float));
  }

  Groups groups{};
  Slab slab{};
  int64_t pixels = 0;  // rows for each image
  int64_t channels = 0;
  int64_t packs = 0;  // in a whole row
  int lanes = 0;      // packs in a band
  int64_t bands = 0;
  int64_t chunk_rows = 0;
  int64_t chunks = 0;  // in a group
};

/// The order in which blocks take chunks. A first pass goes backwards and a second forwards, so
/// that each starts on the data that the previous kernel left in the L2 cache.
enum class Order : uint8_t { forwards, backwards };

/// One thread's share of a Tiling.
template <class P>
class Tile {
 public:
  static constexpr size_t kSharedFloats = kThreads * P::kSize;

  /// Forwards, the tiling has the first blocks of the grid. Backwards, it has the last ones.
  __device__ Tile(const Tiling& tiling, Order order)
      : packs_(tiling.packs),
        end_channel_(tiling.slab.first_channel + tiling.slab.channels),
        lanes_(tiling.lanes) {
    // A grid has fewer than 2^31 blocks, and narrow numbers save registers and divisions.
    const unsigned block = order == Order::forwards ? blockIdx.x : gridDim.x - 1 - blockIdx.x;
    const auto bands = static_cast<unsigned>(tiling.bands);
    const auto chunks = static_cast<unsigned>(tiling.chunks);
    const int64_t band_start =
        tiling.slab.first_channel / P::kSize + int64_t{block % bands} * lanes_;
    chunk = static_cast<int>(block / bands % chunks);
    group = static_cast<int>(tiling.slab.first_group + block / bands / chunks);
    pack = band_start + thread_index() % lanes_;
    channel = band_start * P::kSize + thread_index();
    first_row = tiling.groups.begin(group) * tiling.pixels + chunk * tiling.chunk_rows;
    rows = tiling.rows(group, chunk);
  }

  /// Returns whether the thread has any elements.
  __device__ bool is_active() const { return pack * P::kSize < end_channel_ && rows > 0; }

  /// Calls `use(i, load(i))` for the index of each of the thread's packs. Several loads are issued
  /// before the first use, which the compiler cannot do itself where a store might alias them.
  template <int Depth, class Load, class Use>
  __device__ void walk(const Load& load, const Use& use) const {
    if (!is_active()) return;
    const int64_t stride = kThreads / lanes_ * packs_;
    const int64_t end = (first_row + rows) * packs_;
    int64_t i = (first_row + thread_index() / lanes_) * packs_ + pack;
    for (; i + (Depth - 1) * stride < end; i += Depth * stride) {
      std::array<decltype(load(i)), Depth> loaded;
      PASSL_UNROLL
      for (int k = 0; k < Depth; ++k) loaded[k] = load(i + k * stride);
      PASSL_UNROLL
      for (int k = 0; k < Depth; ++k) use(i + k * stride, loaded[k]);
    }
    for (; i < end; i += stride) use(i, load(i));
  }

  /// Returns whether across_rows gives this thread the result for `channel`.
  __device__ bool has_channel() const {
    return thread_index() < lanes_ * P::kSize && channel < end_channel_;
  }

  /// Combines the values of all threads that share columns. The whole block must call it.
  template <class Combine = Add>
  __device__ float across_rows(const typename P::Floats& values, Combine combine = {}) const {
    for_each_lane<P>([&](int i) { shared_floats[thread_index() * P::kSize + i] = values[i]; });
    __syncthreads();
    float total = 0;
    if (has_channel()) {
      const int width = lanes_ * P::kSize;
      total = shared_floats[thread_index()];
      for (int row = 1; row < kThreads / lanes_; ++row) {
        total = combine(total, shared_floats[row * width + thread_index()]);
      }
    }
    __syncthreads();  // before anyone uses the shared memory again
    return total;
  }

  /// Writes the sums of the block's columns into a row of all channels. The whole block must call
  /// it.
  __device__ void write_sums(const typename P::Floats& values, float* row) const {
    const float total = across_rows(values);
    if (has_channel()) row[channel] = total;
  }

  int group;
  int chunk;
  int64_t first_row;  // of the chunk, in the whole matrix
  int64_t rows;
  int64_t pack;  // the index of the thread's pack within a row
  int64_t channel;

 private:
  int64_t packs_;
  int64_t end_channel_;
  int lanes_;
};

/// Sums `term(chunk)` over a group's chunks, and gives the result to every thread of the calling
/// warp.
template <class Term>
__device__ float sum_over_chunks(const Tiling& tiling, const Term& term) {
  float total = 0;
  for (int64_t k = thread_index() % kWarp; k < tiling.chunks; k += kWarp) total += term(k);
  return across_warp(total);
}

}  // namespace passl::cuda
