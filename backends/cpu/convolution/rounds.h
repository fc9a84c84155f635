#pragma once

// The loop structure of the convolutions that are built on panels.h. They work in rounds: a few
// rows are packed into matrices that fit in cache, and multiplied there.

#include <algorithm>
#include <cstdint>

#include "backends/backends.h"
#include "backends/cpu/panels.h"
#include "backends/cpu/parallel.h"

namespace passl::cpu {

/// A part of a workspace that holds `count` matrices of [rows, columns], stored as panels.
class MatrixStack {
 public:
  MatrixStack(int64_t count, int64_t rows, int64_t columns, size_t offset)
      : panel_stride_((rows | 1) * kPanel),  // an odd number of lines avoids cache conflicts
        stride_((panel_stride_ / kPanel * (columns / kPanel) | 1) * kPanel),
        offset_(offset),
        end_(offset + aligned(count * stride_ * sizeof(float))) {}

  Panels at(std::byte* workspace, int64_t index) const {
    return {reinterpret_cast<float*>(workspace + offset_) + index * stride_, panel_stride_};
  }
  /// Returns the distance from one matrix to the next, in floats.
  int64_t stride() const { return stride_; }
  size_t end() const { return end_; }

 private:
  int64_t panel_stride_;
  int64_t stride_;
  size_t offset_;
  size_t end_;
};

/// The rows that are packed and multiplied together.
struct Round {
  int64_t first;  // the first row
  int64_t count;
  int64_t worker;
  bool is_first;  // whether this is the worker's first round
};

/// Cuts rows into rounds. If the filters are small, each thread is a worker that does whole rounds
/// by itself, in its own cache. Otherwise there is one worker, and all threads share each loop
/// within its rounds.
class Rounds {
 public:
  /// `row_size` counts the floats that one row takes in all the packed matrices, and `filter_size`
  /// those of all the filters.
  Rounds(int64_t rows, int64_t row_size, int64_t filter_size)
      : rows_(rows),
        workers_(are_small(filter_size)
                     ? std::clamp<int64_t>(rows / kFewestRows, 1, cpu_thread_count())
                     : 1) {
    const int64_t most =
        std::max(cached_floats() / row_size, are_small(filter_size) ? kFewestRows : kSharedRows);
    count_ = ceil_div(rows, most * workers_) * workers_;
    blocks_ = ceil_div<int64_t>(rows, kBlockRows);
  }

  int64_t workers() const { return workers_; }
  /// Returns the most rows that a round has, rounded up to a multiple of kBlockRows.
  int64_t rows_each() const { return ceil_div(blocks_, count_) * kBlockRows; }

  template <class Body>
  void run(const Body& body) const {
    parallel_for(workers_, [&](int64_t worker) {
      const int64_t share = count_ / workers_;
      for (int64_t i = worker * share; i < (worker + 1) * share; ++i) {
        body(Round{.first = start(i),
                   .count = start(i + 1) - start(i),
                   .worker = worker,
                   .is_first = i == worker * share});
      }
    });
  }

 private:
  // Each round reads all the filters, and needs at least this many rows to amortise that.
  static constexpr int64_t kFewestRows = 48;
  static constexpr int64_t kSharedRows = 132;

  /// Processors with AVX-512 have an L2 cache that is at least twice as large.
  static int64_t cached_floats() { return isa() >= Isa::avx512 ? 160'000 : 1 << 16; }
  static bool are_small(int64_t filter_size) { return filter_size <= 4 * cached_floats(); }

  int64_t start(int64_t round) const {
    return std::min(rows_, blocks_ * round / count_ * kBlockRows);
  }

  int64_t rows_;
  int64_t workers_;
  int64_t count_ = 0;
  int64_t blocks_ = 0;
};

/// Calls `body(Lanes, matrix, columns)` in parallel, on ranges that cover all columns of `count`
/// matrices.
template <class Body>
void for_each_product(int64_t count, int64_t columns, const Body& body) {
  const int64_t parts = ceil_div(columns, kColumnsPerTask);
  parallel_for_lanes(count * parts, [&](auto lanes, int64_t task) {
    const int64_t first = task % parts * kColumnsPerTask;
    body(lanes, task / parts, Columns{first, std::min(first + kColumnsPerTask, columns)});
  });
}

/// Calls `body(Lanes, row, column)` for each vector of a matrix, a panel at a time.
template <class Body>
void for_each_vector(int64_t rows, int64_t columns, const Body& body) {
  parallel_for_lanes(columns / kPanel * rows, [&](auto lanes, int64_t task) {
    for (int64_t c = 0; c < kPanel; c += lanes) body(lanes, task % rows, task / rows * kPanel + c);
  });
}

}  // namespace passl::cpu
