#pragma once

// The innermost loop of the packed matrix products: a few rows of the result, held in registers.

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "backends/cpu/panels.h"
#include "backends/cpu/parallel.h"

namespace passl::cpu {

/// How a product multiplies its operands, which are packed to suit.
enum class Arithmetic : uint8_t {
  plain,  // one fp32 multiply-add for each term
  /// Winograd's inner product (1968), in fp32. It gets two terms from one multiplication:
  ///
  ///   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
  ///
  /// The excess, a0 a1 and b0 b1, is summed once for each row of a and each column of b. Where
  /// additions have execution units of their own, one such pair and one plain term take the time of
  /// two plain terms. Every second pair negates a1 and b1, so that the excess of positive numbers
  /// cancels instead of growing.
  ///
  /// The additions lose digits unless a and b are of one size. Packing therefore scales each row of
  /// a and each column of b by a power of two, to a largest magnitude between 1 and 2 (Brent,
  /// 1970). Two more values follow each one's terms: the factor that undoes this, and its excess.
  inner_product,
  bf16,  // each 32-bit word holds two terms, which one instruction multiplies and adds
};

/// Winograd's inner product repeats after this many terms: a pair, a plain term, a negated pair and
/// a plain term.
constexpr int64_t kInnerProductPeriod = 6;

/// Chooses the arithmetic for a product whose two dimensions other than the batch are `sizes`. It
/// does not depend on the batch, so an image's result is the same in any batch.
inline Arithmetic arithmetic_for(DType dtype, std::array<int64_t, 2> sizes) {
  if (dtype == DType::bf16 && isa() >= Isa::avx512_bf16) return Arithmetic::bf16;
  constexpr int64_t kRepaysScaling = 64;
  const bool is_large = std::min(sizes[0], sizes[1]) >= kRepaysScaling;
  return is_large && adds_beside_multiplying() ? Arithmetic::inner_product : Arithmetic::plain;
}

/// Returns the 32-bit words that `terms` terms take when packed, with the zeros that pad them.
constexpr int64_t words_for(Arithmetic arithmetic, int64_t terms) {
  if (arithmetic == Arithmetic::bf16) return ceil_div<int64_t>(terms, 2);
  return round_up(terms, arithmetic == Arithmetic::plain ? 2 : kInnerProductPeriod);
}

/// Calls `body` with the arithmetic as a compile-time constant. All but `plain` need AVX-512.
template <int N, class Body>
void with_arithmetic(Arithmetic arithmetic, const Body& body) {
  if constexpr (N == kPanel) {
    if (arithmetic == Arithmetic::inner_product)
      return body(std::integral_constant<Arithmetic, Arithmetic::inner_product>{});
    if (arithmetic == Arithmetic::bf16)
      return body(std::integral_constant<Arithmetic, Arithmetic::bf16>{});
  }
  body(std::integral_constant<Arithmetic, Arithmetic::plain>{});
}

/// A Tile of two vectors pauses for its caller's prefetches after this many words. A wider one
/// pauses after as much work.
constexpr int64_t kStretch = 8 * kInnerProductPeriod;

template <int N, size_t Rows, size_t Vectors = 2>
using TileSums = std::array<std::array<Vector<N>, Vectors>, Rows>;

/// Calls `body(row, vector)` for each register of a tile.
template <int Rows, int Vectors = 2, class Body>
void for_each_register(const Body& body) {
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) body(r, v);
  }
}

/// Calls `body(vectors, column)` for the tiles that cover `width` columns, a multiple of 2N. Two
/// vectors fill the registers of AVX2, and those of AVX-512 in the inner product. Elsewhere there
/// is room for four, which a core needs to keep two 512-bit multipliers busy.
template <Arithmetic A, int N, class Body>
void for_each_tile(int64_t width, const Body& body) {
  int64_t column = 0;
  if constexpr (N == kPanel && A != Arithmetic::inner_product) {
    for (; column + 4 * kPanel <= width; column += 4 * kPanel)
      body(std::integral_constant<int, 4>{}, column);
  }
  for (; column < width; column += int64_t{2} * N) body(std::integral_constant<int, 2>{}, column);
}

/// Writes a tile to the first rows of `c` from `column` on, or adds it if `accumulate`.
template <int N, size_t Rows, size_t Vectors>
void put_in_panels(const TileSums<N, Rows, Vectors>& sums, const Panels& c, int64_t column,
                   bool accumulate) {
  const auto place = c.places<N>(0, column);
  if (accumulate) {
    for_each_register<Rows, Vectors>(
        [&](int r, int v) { store(place(r, v), sums[r][v] + load<N>(place(r, v))); });
  } else {
    for_each_register<Rows, Vectors>([&](int r, int v) { store(place(r, v), sums[r][v]); });
  }
}

/// Rows x Vectors registers of a product. Word k of row r of `a` is a[r * RowStep + k * WordStep].
template <Arithmetic A, int N, int Rows, int Vectors, int64_t RowStep, int64_t WordStep>
class Tile {
 public:
  /// Multiplies `words` words of `a` with the columns of `b` from `column` on. It passes the
  /// result to `put`.
  template <class Pause, class Put>
  static void multiply(const float* a, const Panels& b, int64_t words, int64_t column,
                       const Pause& pause, const Put& put) {
    constexpr int64_t kWords = 2 * kStretch / Vectors;
    Tile tile(a, b.at(0, column), N < kPanel ? N : b.panel_stride);
    if constexpr (A == Arithmetic::inner_product) tile.subtract_excess(words);
    for (int64_t left = words; left > 0; left -= kWords) {
      pause();
      tile.add(std::min(left, kWords));
    }
    if constexpr (A == Arithmetic::inner_product) tile.undo_scaling();
    put(tile.sums_);
  }

 private:
  using Row = std::array<Vector<N>, Vectors>;

  Tile(const float* a, const float* b, int64_t right) : a_(a), b_(b), right_(right) {
    // Zeroing the array as a whole would keep it out of the registers.
    for_each_register<Rows, Vectors>([&](int r, int v) { sums_[r][v] = Vector<N>{}; });
  }

  const float* a_at(int r, int64_t word) const { return a_ + r * RowStep + word * WordStep; }
  Row b_at(int64_t word) const {
    Row row;
    for_each_register<1, Vectors>(
        [&](int, int v) { row[v] = load<N>(b_ + word * kPanel + v * right_); });
    return row;
  }
  void advance(int64_t words) {
    a_ += words * WordStep;
    b_ += words * kPanel;
  }

  void add(int64_t words) {
    if constexpr (A == Arithmetic::inner_product) {
#pragma GCC unroll 1
      for (; words > 0; words -= kInnerProductPeriod) {
        add_three<false>();
        add_three<true>();
      }
    } else {
      using T = std::conditional_t<A == Arithmetic::bf16, BFloat16, float>;
#pragma GCC unroll 2
      for (; words > 0; --words) {
        const Row b = b_at(0);
        for_each_register<Rows, Vectors>(
            [&](int r, int v) { multiply_add<T>(sums_[r][v], a_at(r, 0), b[v]); });
        advance(1);
      }
    }
  }

  template <bool Negated>
  void add_three() {
    const std::array<Row, 3> b{b_at(0), b_at(1), b_at(2)};
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      std::array<Vector<N>, 3> a;
      for (int k = 0; k < 3; ++k) broadcast(a[k], a_at(r, k));
      for (int v = 0; v < Vectors; ++v) {
        add_product(sums_[r][v], Negated ? a[0] - b[1][v] : a[0] + b[1][v],
                    Negated ? b[0][v] - a[1] : b[0][v] + a[1]);
      }
      for (int v = 0; v < Vectors; ++v) add_product(sums_[r][v], a[2], b[2][v]);
    }
    advance(3);
  }

  void subtract_excess(int64_t words) {
    const Row b = b_at(words + 1);
    for_each_register<Rows, Vectors>(
        [&](int r, int v) { sums_[r][v] = -b[v] - *a_at(r, words + 1); });
  }

  /// By now `a_` and `b_` point past the terms, at the factors.
  void undo_scaling() {
    const Row b = b_at(0);
    for_each_register<Rows, Vectors>(
        [&](int r, int v) { sums_[r][v] = sums_[r][v] * *a_at(r, 0) * b[v]; });
  }

  const float* a_;
  const float* b_;
  int64_t right_;  // from one vector of a row of b to the next
  TileSums<N, Rows, Vectors> sums_;
};

}  // namespace passl::cpu
