#pragma once

// Small matrix products on operands that are already laid out for them. oneDNN's sgemm would copy
// both operands on every call, which at these sizes costs as much as the product.

#include <array>
#include <cstdint>
#include <type_traits>

#include "backends/cpu/vectors.h"

namespace passl::cpu {

/// The number of columns in a panel. One row of a panel is one cache line.
constexpr int64_t kPanel = 16;
/// This many rows of sums fill the registers, when a row is two vectors wide with AVX2 or four with
/// AVX-512.
constexpr int kBlockRows = 6;

/// A matrix stored as panels of kPanel columns.
struct Panels {
  float* data;
  int64_t panel_stride;

  float* at(int64_t row, int64_t column) const {
    return data + row * kPanel + column / kPanel * panel_stride + column % kPanel;
  }

  /// Returns a function that gives the place of vector v of row r, counted from a corner.
  template <int N>
  auto places(int64_t row, int64_t column) const {
    return [corner = at(row, column), right = N < kPanel ? N : panel_stride](int r, int v) {
      return corner + r * kPanel + v * right;
    };
  }
};

/// A block of a matrix product, held in Rows x Vectors registers and accumulated as a sum of outer
/// products.
template <int N, int Rows, int Vectors>
class Block {
 public:
  /// For each k below `depth`, adds a[r * a_row + k * a_step] times row `first + k` of b to row r
  /// of the block.
  void add(const float* a, int64_t a_row, int64_t a_step, const Panels& b, int64_t first,
           int64_t column, int64_t depth) {
    const float* left = b.at(first, column);
    const int64_t right = N < kPanel ? N : b.panel_stride;
#pragma GCC unroll 2
    for (int64_t k = 0; k < depth; ++k, a += a_step, left += kPanel) {
      std::array<Vector<N>, Vectors> row;
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) {
        row[v] = load<N>(left + v * right);
        // Four panels do not fit in the L1 cache, so they are prefetched from L2.
        if (N == kPanel) prefetch_to_l1(left + v * right + kRowsAhead * kPanel);
      }
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v) sums_[r][v] += a[r * a_row] * row[v];
      }
    }
  }

  void write(const Panels& c, int64_t row, int64_t column, bool accumulate) const {
    const auto place = c.places<N>(row, column);
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v)
        store(place(r, v), accumulate ? sums_[r][v] + load<N>(place(r, v)) : sums_[r][v]);
    }
  }

  /// Prefetches the memory that `write` will need.
  void prefetch(const Panels& c, int64_t row, int64_t column) const {
    const auto place = c.places<N>(row, column);
    for (int r = 0; r < Rows; ++r) {
      for (int v = 0; v < Vectors; v += kPanel / N) prefetch_to_l1(place(r, v));
    }
  }

 private:
  static constexpr int64_t kRowsAhead = 12;

  std::array<std::array<Vector<N>, Vectors>, Rows> sums_{};
};

/// The columns [first, end) of a result; both are multiples of kPanel.
struct Columns {
  int64_t first;
  int64_t end;
};

/// The widest Block covers this many columns, so tasks are cut at multiples of it.
constexpr int64_t kColumnsPerTask = 4 * kPanel;

/// Calls `body(vectors, column)` along the columns, as many vectors at a time as fit.
template <int N, class Body>
void across(Columns columns, const Body& body) {
  constexpr int kMost = N == kPanel ? 4 : 2;
  int64_t column = columns.first;
  for (; column + int64_t{kMost} * N <= columns.end; column += int64_t{kMost} * N) {
    body(std::integral_constant<int, kMost>{}, column);
  }
  if constexpr (N == kPanel) {
    if (column + 2 * kPanel <= columns.end) {
      body(std::integral_constant<int, 2>{}, column);
      column += 2 * kPanel;
    }
    if (column < columns.end) body(std::integral_constant<int, 1>{}, column);
  }
}

/// Computes c = a b, or adds a b to c if `accumulate`. `rows` is rounded up to a multiple of
/// kBlockRows, and `depth` must be a multiple of kPanel.
template <int N>
void multiply(Panels a, Panels b, Panels c, int64_t rows, int64_t depth, Columns columns,
              bool accumulate = false) {
  across<N>(columns, [&](auto vectors, int64_t column) {
    for (int64_t row = 0; row < rows; row += kBlockRows) {
      Block<N, kBlockRows, vectors> block;
      block.prefetch(c, row, column);
      for (int64_t first = 0; first < depth; first += kPanel) {
        const float* corner = a.at(row, first);
        if (column == columns.first) {
          for (int r = 0; r < kBlockRows; ++r) prefetch_to_l1(corner + (kBlockRows + r) * kPanel);
        }
        block.add(corner, kPanel, 1, b, first, column, kPanel);
      }
      block.write(c, row, column, accumulate);
    }
  });
}

/// Computes c = transpose(a) b, or adds that to c if `accumulate`. `rows` counts the rows of c, and
/// must be a multiple of kPanel.
template <int N>
void multiply_transposed(Panels a, Panels b, Panels c, int64_t rows, int64_t depth, Columns columns,
                         bool accumulate) {
  across<N>(columns, [&](auto vectors, int64_t column) {
    const auto run = [&](auto block, int64_t row) {
      block.prefetch(c, row, column);
      block.add(a.at(0, row), 1, kPanel, b, 0, column, depth);
      block.write(c, row, column, accumulate);
    };
    for (int64_t row = 0; row < rows; row += kPanel) {
      for (const int64_t part : {0, 6}) run(Block<N, 6, vectors>{}, row + part);
      run(Block<N, 4, vectors>{}, row + 12);
    }
  });
}

/// Adds up `count` vectors that lie `stride` floats apart, which are the workers' partial results.
template <int N>
Vector<N> load_sum(const float* first, int64_t count, int64_t stride) {
  Vector<N> sum = load<N>(first);
  for (int64_t i = 1; i < count; ++i) sum += load<N>(first + i * stride);
  return sum;
}

}  // namespace passl::cpu
