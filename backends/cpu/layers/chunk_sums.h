#pragma once

// Sums over the rows of a matrix, as the gradients of a layer's vectors need them.

#include <algorithm>

#include "backends/cpu/parallel.h"
#include "core/graph/tensor_type.h"
#include "core/support/even_split.h"

namespace passl::cpu {

/// Divides rows into chunks that each have their own `width` sums. The chunks depend only on the
/// number of rows, so the number of threads changes no bit.
class ChunkSums {
 public:
  ChunkSums(int64_t rows, int64_t chunks, int64_t width)
      : rows_{rows, std::min(rows, chunks)}, width_(width) {}

  /// Chunks of tokens are long enough to make their sums cheap, and many enough for every thread.
  static ChunkSums of_tokens(int64_t rows, int64_t width) {
    return {rows, std::min<int64_t>(ceil_div<int64_t>(rows, 32), 128), width};
  }

  int64_t chunks() const { return rows_.parts; }
  int64_t begin(int64_t chunk) const { return rows_.begin(chunk); }
  size_t bytes() const { return aligned(chunks() * width_ * sizeof(float)); }
  float* sums_of(float* all, int64_t chunk) const { return all + chunk * width_; }

  /// Calls `body(Lanes, row, sums)` for each row on all cores. A chunk's sums start at zero.
  template <class Body>
  void run(float* all, const Body& body) const {
    parallel_for_lanes(chunks(), [&](auto lanes, int64_t chunk) {
      std::fill_n(sums_of(all, chunk), width_, 0.0F);
      for (int64_t row = begin(chunk), end = begin(chunk + 1); row < end; ++row)
        body(lanes, row, sums_of(all, chunk));
    });
  }

  /// Adds up `count` of the chunks' sums, from number `first` on. It does nothing if `totals` is
  /// null.
  void add_up(float* all, int64_t first, int64_t count, float* totals) const {
    if (totals == nullptr) return;
    parallel_runs(count, chunks(), [&](int64_t begin, int64_t end) {
      std::fill(totals + begin, totals + end, 0.0F);
      for (int64_t chunk = 0; chunk < chunks(); ++chunk) {
        vector_for(end - begin, [to = totals + begin, from = sums_of(all, chunk) + first + begin](
                                    int64_t i) { to[i] += from[i]; });
      }
    });
  }

 private:
  EvenSplit rows_;
  int64_t width_;
};

}  // namespace passl::cpu
