#pragma once

// What the forward and backward CPU kernels of batch-norm share: the order in which they walk a
// tensor, and the layout of their workspace.

#include <algorithm>
#include <array>
#include <cstdint>

#include "backends/arithmetic/norm.h"
#include "backends/backends.h"
#include "backends/cpu/parallel.h"
#include "core/graph/extents.h"
#include "core/graph/groups.h"
#include "core/runtime/backend.h"

namespace passl::cpu {

/// Says how the batch-norm kernels walk a tensor.
///
/// Each group is cut into chunks, which are the threads' tasks, and each chunk into strips of whole
/// pixels. Per-channel coefficients are repeated to the length of a strip, so the inner loop is a
/// plain walk along arrays however few channels there are. A few groups at a time (a wave) go
/// through all passes of a kernel, so that the second pass finds their data in cache.
class NormTiling {
 public:
  struct Chunk {
    int64_t index;  // among all groups' chunks
    int64_t group;
    int64_t begin;  // in elements of the tensor
    int64_t end;
  };

  NormTiling(const TensorType& x, int64_t group_count)
      : sizes_(x),
        groups_{sizes_.count, group_count},
        strip_(ceil_div(kShortestStrip, sizes_.channels) * sizes_.channels),
        chunk_(std::max(ceil_div(kTaskElements, strip_), kFewestStrips) * strip_),
        chunks_per_group_(ceil_div(group_begin(1), chunk_)),
        wave_(ceil_div(kChunksPerThread * cpu_thread_count(), chunks_per_group_)) {}

  int64_t channels() const { return sizes_.channels; }
  int64_t groups() const { return groups_.count; }
  int64_t strip() const { return strip_; }
  int64_t chunk_count() const { return groups() * chunks_per_group_; }
  int64_t chunks_per_group() const { return chunks_per_group_; }
  /// Counts the values of one channel in one group.
  double population(int64_t group) const {
    return static_cast<double>(groups_.size(group) * sizes_.pixels());
  }

  /// The last chunks of a smaller group may be empty.
  Chunk chunk(int64_t index) const {
    const int64_t group = index / chunks_per_group_;
    const int64_t limit = group_begin(group + 1);
    const int64_t begin = std::min(group_begin(group) + index % chunks_per_group_ * chunk_, limit);
    return {index, group, begin, std::min(begin + chunk_, limit)};
  }

  /// For each wave, calls `sum_chunk(chunk)` on all its chunks, then `combine(group, first channel,
  /// end channel)` on all its groups, and then `apply(chunk)`.
  template <class SumChunk, class Combine, class Apply>
  void run(const SumChunk& sum_chunk, const Combine& combine, const Apply& apply) const {
    const int64_t blocks = ceil_div(channels(), kChannelBlock);
    for (int64_t first = 0; first < groups(); first += wave_) {
      const int64_t count = std::min(wave_, groups() - first);
      const int64_t first_chunk = first * chunks_per_group_;
      parallel_for(count * chunks_per_group_,
                   [&](int64_t i) { sum_chunk(chunk(first_chunk + i)); });
      parallel_for(count * blocks, [&](int64_t i) {
        const int64_t channel = i % blocks * kChannelBlock;
        combine(first + i / blocks, channel, std::min(channel + kChannelBlock, channels()));
      });
      parallel_for(count * chunks_per_group_, [&](int64_t i) { apply(chunk(first_chunk + i)); });
    }
  }

  /// Calls `body(element of the tensor, lane of the strip)` over a chunk, in vector lanes.
  template <class Body>
  void walk(const Chunk& chunk, Body body) const {
    for (int64_t start = chunk.begin; start < chunk.end; start += strip_) {
      vector_for(std::min(strip_, chunk.end - start),
                 [start, body](int64_t lane) { body(start + lane, lane); });
    }
  }

  /// Writes one channel's coefficient to all its lanes.
  void fill_lanes(float* lanes, int64_t channel, double value) const {
    for (int64_t i = channel; i < strip_; i += channels()) lanes[i] = static_cast<float>(value);
  }

  /// Sums all the lanes of each channel into that channel's first lane.
  void fold(float* lanes) const {
    for (int64_t start = channels(); start < strip_; start += channels()) {
      vector_for(channels(), [=](int64_t c) { lanes[c] += lanes[start + c]; });
    }
  }

  /// The most channels that one call of `combine` gets.
  static constexpr int64_t kChannelBlock = 64;

 private:
  static constexpr int64_t kShortestStrip = 256;
  static constexpr int64_t kFewestStrips = 32;  // keeps the partial sums small beside the data
  static constexpr int64_t kChunksPerThread = 4;

  int64_t group_begin(int64_t group) const { return sizes_.index(groups_.begin(group), 0, 0); }

  Extents sizes_;
  Groups groups_;
  int64_t strip_;
  int64_t chunk_;
  int64_t chunks_per_group_;
  int64_t wave_;
};

/// A part of a workspace that holds `count` sets of `fields` float arrays. Each array is one strip
/// long.
class Strips {
 public:
  Strips(const NormTiling& tiling, int64_t count, int64_t fields, size_t offset = 0)
      : length_(ceil_div<int64_t>(tiling.strip(), 16) * 16),
        fields_(fields),
        offset_(offset),
        end_(offset + aligned(count * fields * length_ * sizeof(float))) {}

  float* at(const Arguments& args, int64_t set, int64_t field) const {
    return args.scratch<float>(offset_) + (set * fields_ + field) * length_;
  }
  size_t end() const { return end_; }

 private:
  int64_t length_;
  int64_t fields_;
  size_t offset_;
  size_t end_;
};

/// One sum for each channel of a call to `combine`.
using ChannelSums = std::array<double, NormTiling::kChannelBlock>;

/// The fields of the Strips in which each group keeps its per-channel coefficients.
enum Coefficient : uint8_t { kMean, kGain, kShift, kDzMean, kSlope };

/// Sets the mean, gain and shift of channel `c` of a group. It serves op::BatchNorm,
/// op::BatchNormGrad and op::FrozenNorm, whose inputs all begin with x, scale and shift.
inline void set_coefficients(const NormTiling& tiling, const Strips& coefficients,
                             const Arguments& args, int64_t group, int64_t c, float mean,
                             float variance) {
  const float gain =
      args.in<float>(op::BatchNorm::scale)[c] * arithmetic::inverse_deviation(variance);
  tiling.fill_lanes(coefficients.at(args, group, kMean), c, mean);
  tiling.fill_lanes(coefficients.at(args, group, kGain), c, gain);
  tiling.fill_lanes(coefficients.at(args, group, kShift), c,
                    args.in<float>(op::BatchNorm::shift)[c]);
}

}  // namespace passl::cpu
