#pragma once

// The innermost loop of the products that skip zeros, which are half or more of what a ReLU gives.
//
// Rows are taken in pairs, and a term is skipped if it is zero in both. One row alone would skip
// more, but would need a load for every multiply-add, and wait for those. The other terms are added
// in their order, and adding zero changes no bit. So a row's result does not depend on its partner.

#include <array>
#include <cstdint>
#include <cstring>
#include <utility>

#include "backends/cpu/product/drop_zeros.h"
#include "backends/cpu/product/tile.h"
#include "backends/cpu/staging.h"

namespace passl::cpu {

/// Returns the size of the scratch memory that SparseRows needs.
constexpr int64_t sparse_row_floats(int64_t pairs, int64_t terms) {
  return round_up(3 * (pairs * (terms + 1) + kPanel) + pairs + 1, kPanel);
}

/// Lists the terms that pairs of rows need, and multiplies them by a dense strip of kColumnsPerTask
/// columns. T is the type of both factors. BFloat16 needs Isa::avx512_bf16.
template <class T, int N>
class SparseRows {
 public:
  /// Two rows of 4N columns, as two halves of 2N.
  using Sums = std::array<TileSums<N, 2>, 2>;

  SparseRows(float* scratch, int64_t pairs, int64_t terms)
      : capacity_(pairs * (terms + 1) + kPanel),
        offsets_(reinterpret_cast<uint32_t*>(scratch)),
        values_(reinterpret_cast<T*>(scratch + capacity_)),
        ends_(offsets_ + 3 * capacity_) {
    ends_[0] = 0;
  }

  /// Lists pair number `pair`, after the one before it. `terms` must be a multiple of kPanel.
  template <class U>
  void set(int64_t pair, const U* first, const U* second, int64_t terms) const {
    uint32_t* const offsets = offsets_;
    T* const upper = values_;
    T* const lower = values_ + capacity_;
    int64_t end = ends_[pair];
    for (uint32_t k = 0; k < terms; k += N) {
      Vector<N> a = load<N>(first + k);
      Vector<N> b = load<N>(second + k);
      Words<N> lanes{};
      const int count = drop_zeros(a, b, lanes);
      lanes = (lanes + k) * uint32_t{kColumnsPerTask * sizeof(T)};
      store_exact(upper + end, a);
      store_exact(lower + end, b);
      std::memcpy(offsets + end, &lanes, sizeof(lanes));
      end += count;
    }
    if constexpr (kPerLane<T> == 2) {
      upper[end] = lower[end] = T{};
      offsets[end] = 0;
      end += end % 2;
    }
    ends_[pair + 1] = end;
  }

  /// Multiplies a pair of rows by 4N columns of a strip. `strip` points to the first of those.
  void multiply(int64_t pair, const T* strip, Sums& sums) const {
    asm("" : "+r"(strip));  // GCC would otherwise add up its parts again for every term.
    for_each_register<4>([&](int v, int r) { sums[v / 2][r][v % 2] = Vector<N>{}; });
    const T* const upper = values_;
    const T* const lower = values_ + capacity_;
    if constexpr (kPerLane<T> == 1) {
      for (int64_t i = ends_[pair], end = ends_[pair + 1]; i < end; ++i) {
        const float* const b = row_of(strip, i);
        add(sums, upper + i, lower + i,
            {load<N>(b), load<N>(b + N), load<N>(b + 2 * N), load<N>(b + 3 * N)});
      }
    } else {
      // The instruction adds the later of its two terms first, so this loop runs backwards.
      for (int64_t i = ends_[pair + 1] - int64_t{2}, first = ends_[pair]; i >= first; i -= 2) {
        const float* const b = row_of(strip, i);
        const float* const c = row_of(strip, i + 1);
        const std::array<Vector<N>, 4> lines{load<N>(b), load<N>(c), load<N>(b + N),
                                             load<N>(c + N)};
        add(sums, upper + i, lower + i,
            {zipped<0>(lines[0], lines[1]), zipped<4>(lines[0], lines[1]),
             zipped<0>(lines[2], lines[3]), zipped<4>(lines[2], lines[3])});
      }
      for (auto& half : sums) {
        for (auto& row : half) row = {unzipped<0>(row[0], row[1]), unzipped<8>(row[0], row[1])};
      }
    }
  }

 private:
  /// Returns the row of the strip that listed term `i` multiplies.
  const float* row_of(const T* strip, int64_t i) const {
    return reinterpret_cast<const float*>(reinterpret_cast<const std::byte*>(strip) + offsets_[i]);
  }

  /// Stores values that T holds without rounding.
  static void store_exact(T* to, const Vector<N>& values) {
    if constexpr (kPerLane<T> == 1) {
      store(to, values);
    } else {
      const auto halves =
          __builtin_convertvector(reinterpret_cast<Words<N>>(values) >> 16U, Halves<N>);
      std::memcpy(to, &halves, sizeof(halves));
    }
  }

  static void add(Sums& sums, const T* upper, const T* lower, const std::array<Vector<N>, 4>& b) {
    for_each_register<4>([&](int v, int r) {
      const auto* const a = reinterpret_cast<const float*>(r == 0 ? upper : lower);
      if constexpr (N == kPanel && kPerLane<T> == 1) {
        Vector<N> lanes;
        broadcast(lanes, a);
        add_product(sums[v / 2][r][v % 2], lanes, b[v]);
      } else {
        multiply_add<T>(sums[v / 2][r][v % 2], a, b[v]);
      }
    });
  }

  /// Pairs up the bf16 values of two vectors, as one instruction can: it takes four of every eight,
  /// from number First on.
  template <int First>
  static Vector<N> zipped(const Vector<N>& a, const Vector<N>& b) {
    return [&]<int... I>(std::integer_sequence<int, I...>) {
      return reinterpret_cast<Vector<N>>(__builtin_shufflevector(
          reinterpret_cast<Halves<2 * N>>(a), reinterpret_cast<Halves<2 * N>>(b),
          (I / 8 * 8 + First + I % 8 / 2 + I % 2 * 2 * N)...));
    }(std::make_integer_sequence<int, 2 * N>{});
  }

  /// Returns the sums to the order that `zipped` took their columns from.
  template <int First>
  static Vector<N> unzipped(const Vector<N>& a, const Vector<N>& b) {
    return [&]<int... I>(std::integer_sequence<int, I...>) {
      return __builtin_shufflevector(a, b, (First + I / 8 * 4 + I % 4 + I / 4 % 2 * N)...);
    }(std::make_integer_sequence<int, N>{});
  }

  int64_t capacity_;
  uint32_t* offsets_;  // of each term's row in the strip, in bytes
  T* values_;          // those of the upper rows, and then those of the lower ones
  uint32_t* ends_;     // of each pair's terms, after a zero
};

}  // namespace passl::cpu
