#pragma once

#include <algorithm>
#include <cstdint>

#include "backends/backends.h"
#include "backends/cpu/convolution/panels.h"
#include "backends/cpu/parallel.h"

/// The frame of the convolutions that are built on panels.h: a few rows at a time are packed into
/// matrices that stay in cache, and multiplied there.
namespace passl::cpu {
/// `count` matrices of [rows, columns], in a part of a workspace.
class MatrixStack {
 public:
  MatrixStack(int64_t count, int64_t rows, int64_t columns, size_t offset)
      : panel_stride_((rows | 1) * kPanel),  // odd numbers of cache lines spread over all sets
        stride_((panel_stride_ / kPanel * (columns / kPanel) | 1) * kPanel),
        offset_(offset),
        end_(offset + aligned(count * stride_ * sizeof(float))) {}

  Panels at(std::byte* workspace, int64_t index) const {
    return {reinterpret_cast<float*>(workspace + offset_) + index * stride_, panel_stride_};
  }
  /// In floats, from one matrix to the next.
  int64_t stride() const { return stride_; }
  size_t end() const { return end_; }

 private:
  int64_t panel_stride_;
  int64_t stride_;
  size_t offset_;
  size_t end_;
};

struct Round {
  int64_t first;  // row
  int64_t count;
  int64_t worker;
  bool opens;  // whether it is its worker's first
};

/// Cuts rows into rounds. Where the filters are small, each thread is a worker that takes rounds by
/// itself, in its own cache. Otherwise there is one worker, and all threads share each of its
/// phases.
class Rounds {
 public:
  /// Sizes are in floats: of all the matrices of one row, and of all the filters.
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
  /// The most that a round has, rounded up to whole Blocks.
  int64_t rows_each() const { return ceil_div(blocks_, count_) * kBlockRows; }

  template <class Body>
  void run(const Body& body) const {
    parallel_for(workers_, [&](int64_t worker) {
      const int64_t share = count_ / workers_;
      for (int64_t i = worker * share; i < (worker + 1) * share; ++i) {
        body(Round{start(i), start(i + 1) - start(i), worker, i == worker * share});
      }
    });
  }

 private:
  // Each round reads all the filters, and needs this many rows to pay for that.
  static constexpr int64_t kFewestRows = 48;
  static constexpr int64_t kSharedRows = 132;

  /// Processors with AVX-512 have twice the second-level cache, or more.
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

/// Calls `body(Lanes, matrix, columns)` to cover `count` matrices.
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

/// The sum of `count` vectors that lie `stride` floats apart: the workers' shares of a result.
template <int N>
Vector<N> load_sum(const float* first, int64_t count, int64_t stride) {
  Vector<N> sum = load<N>(first);
  for (int64_t i = 1; i < count; ++i) sum += load<N>(first + i * stride);
  return sum;
}

}  // namespace passl::cpu
