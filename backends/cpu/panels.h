#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>

/// Small matrix products on operands that are already laid out for them. oneDNN's sgemm would copy
/// both operands on every call, which at these sizes costs as much as the product.
namespace passl::cpu {

template <int N>
struct VectorOf {
  // An alias declaration would lose the attribute in GCC.
  typedef float Type __attribute__((vector_size(4 * N)));  // NOLINT(modernize-use-using)
};
template <int N>
using Vector = typename VectorOf<N>::Type;

template <int N>
Vector<N> load(const float* from) {
  Vector<N> vector;
  std::memcpy(&vector, from, sizeof(vector));
  return vector;
}

template <class V>
void store(float* to, const V& vector) {
  std::memcpy(to, &vector, sizeof(vector));
}

/// The columns of a panel: one cache line.
constexpr int64_t kPanel = 16;
/// With two vectors of columns, this many rows of sums fill the registers of AVX2.
constexpr int kBlockRows = 6;

/// A matrix stored as panels of kPanel columns.
struct Panels {
  float* data;
  int64_t row_stride;
  int64_t panel_stride;

  float* at(int64_t row, int64_t column) const {
    return data + row * row_stride + column / kPanel * panel_stride + column % kPanel;
  }
};

/// Rows x Vectors registers of a product, summed as outer products.
template <int N, int Rows, int Vectors>
class Block {
 public:
  /// Adds, for each k below `depth`: a[row * a_row + k * a_step] times row first + k of b.
  void add(const float* a, int64_t a_row, int64_t a_step, const Panels& b, int64_t first,
           int64_t column, int64_t depth) {
    const float* left = b.at(first, column);
    const int64_t right = N < kPanel ? N : b.panel_stride;
#pragma GCC unroll 4
    for (int64_t k = 0; k < depth; ++k, a += a_step, left += b.row_stride) {
      std::array<Vector<N>, Vectors> row;
      for (int v = 0; v < Vectors; ++v) row[v] = load<N>(left + v * right);
      for (int r = 0; r < Rows; ++r) {
        for (int v = 0; v < Vectors; ++v) sums_[r][v] += a[r * a_row] * row[v];
      }
    }
  }

  void write(const Panels& c, int64_t row, int64_t column, bool accumulate) const {
    float* const corner = c.at(row, column);
    const int64_t right = N < kPanel ? N : c.panel_stride;
    const int64_t down = c.row_stride;
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 2
      for (int v = 0; v < Vectors; ++v) {
        float* const to = corner + r * down + v * right;
        store(to, accumulate ? sums_[r][v] + load<N>(to) : sums_[r][v]);
      }
    }
  }

 private:
  std::array<std::array<Vector<N>, Vectors>, Rows> sums_{};
};

/// The columns [first, end) of a result; both are multiples of kPanel.
struct Columns {
  int64_t first;
  int64_t end;
};

/// The widest Block covers this many columns, so tasks are cut at multiples of it.
constexpr int64_t kColumnsPerTask = 2 * kPanel;

/// Calls `body(vectors, column)` along the columns, two vectors at a time where they fit.
template <int N, class Body>
void across(Columns columns, const Body& body) {
  int64_t column = columns.first;
  for (; column + int64_t{2} * N <= columns.end; column += int64_t{2} * N) {
    body(std::integral_constant<int, 2>{}, column);
  }
  if constexpr (N == kPanel) {
    if (column < columns.end) body(std::integral_constant<int, 1>{}, column);
  }
}

/// c = a b, for `rows` rounded up to kBlockRows; `depth` is a multiple of kPanel.
template <int N>
void multiply(Panels a, Panels b, Panels c, int64_t rows, int64_t depth, Columns columns) {
  across<N>(columns, [&](auto vectors, int64_t column) {
    for (int64_t row = 0; row < rows; row += kBlockRows) {
      Block<N, kBlockRows, vectors> block;
      for (int64_t k = 0; k < depth; k += kPanel) {
        block.add(a.at(row, k), a.row_stride, 1, b, k, column, kPanel);
      }
      block.write(c, row, column, false);
    }
  });
}

/// c = transpose(a) b, or c plus that. `rows`, of c, is a multiple of kPanel.
template <int N>
void multiply_transposed(Panels a, Panels b, Panels c, int64_t rows, int64_t depth, Columns columns,
                         bool accumulate) {
  across<N>(columns, [&](auto vectors, int64_t column) {
    const auto run = [&](auto block, int64_t row) {
      block.add(a.at(0, row), 1, a.row_stride, b, 0, column, depth);
      block.write(c, row, column, accumulate);
    };
    for (int64_t row = 0; row < rows; row += kPanel) {
      for (const int64_t part : {0, 6}) run(Block<N, 6, vectors>{}, row + part);
      run(Block<N, 4, vectors>{}, row + 12);
    }
  });
}

}  // namespace passl::cpu
