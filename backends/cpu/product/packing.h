#pragma once

// Lays operands out for a Tile. Terms run along a packed row, and down the columns of a panel.

#include <array>
#include <utility>

#include "backends/cpu/product/tile.h"
#include "backends/cpu/staging.h"

namespace passl::cpu {

/// The two values that follow the terms of Arithmetic::inner_product.
constexpr int64_t kScalingWords = 2;

/// Returns the floats from one panel to the next. An odd number of lines avoids cache conflicts.
constexpr int64_t panel_stride_for(int64_t words) { return ((words + kScalingWords) | 1) * kPanel; }

/// Finds, lane by lane, the power of two that brings the largest magnitude to between 1 and 2.
class Scaling {
 public:
  using V = Vector<kPanel>;

  void include(const V& values) { raise(reinterpret_cast<W>(values) & 0x7F800000U); }

  /// Gives every lane the largest magnitude of all.
  void merge_lanes() {
    raise(rotated<8>(exponents_, exponents_));
    raise(rotated<4>(exponents_, exponents_));
    raise(rotated<2>(exponents_, exponents_));
    raise(rotated<1>(exponents_, exponents_));
  }

  V factor() const { return reinterpret_cast<V>((254U << 23U) - bounded()); }
  /// It is 0 for terms that are all zeros, so their products are exactly 0.
  V inverse() const { return reinterpret_cast<V>(bounded()); }

  /// Returns the lanes of `first` from number By on, followed by those of `second`.
  template <int By, class U>
  static U rotated(const U& first, const U& second) {
    return [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
      return __builtin_shufflevector(first, second, (Lane + By)...);
    }(std::make_integer_sequence<int, kPanel>{});
  }

 private:
  using W = Words<kPanel>;

  void raise(const W& other) { exponents_ = other > exponents_ ? other : exponents_; }
  /// The bound keeps both factors finite and normal. Infinity and NaN pass through them.
  W bounded() const {
    const W most = W{} + (253U << 23U);
    return exponents_ < most ? exponents_ : most;
  }

  W exponents_{};
};

/// Calls `body(k, vector)` along `count` values. The last vector is filled up with zeros.
template <int N, class T, class Body>
void along(const T* from, int64_t count, const Body& body) {
  int64_t k = 0;
  for (; k + N <= count; k += N) body(k, load<N>(from + k));
  if (k < count) body(k, load_first<N>(from + k, count - k));
}

/// Packs `terms` terms as a row of `words` words. It may write zeros up to the next whole vector.
template <Arithmetic A, int N, class T>
void pack_row(const T* from, int64_t terms, int64_t words, float* to) {
  if constexpr (A == Arithmetic::plain) {
    along<N>(from, terms, [=](int64_t k, const Vector<N>& values) { store(to + k, values); });
  } else if constexpr (A == Arithmetic::bf16) {
    to[words - 1] = 0;
    std::memcpy(to, from, terms * sizeof(T));
  } else {
    Scaling scaling;
    along<N>(from, terms, [&](int64_t, const Vector<N>& values) { scaling.include(values); });
    scaling.merge_lanes();
    const Vector<N> factor = scaling.factor();

    // The sign of each term's product with the one before it in the excess.
    static constexpr std::array<float, N + kInnerProductPeriod> kSigns{
        0, 1, 0, 0, -1, 0, 0, 1, 0, 0, -1, 0, 0, 1, 0, 0, -1, 0, 0, 1, 0, 0};
    std::array signs{load<N>(kSigns.data()), load<N>(&kSigns[N % kInnerProductPeriod]),
                     load<N>(&kSigns[2 * N % kInnerProductPeriod])};
    Vector<N> excess{};
    Vector<N> before{};
    store(to + (words - 1) / N * N, before);
    along<N>(from, terms, [&](int64_t k, Vector<N> values) {
      values *= factor;
      store(to + k, values);
      excess += values * signs[0] * Scaling::rotated<N - 1>(before, values);
      signs = {signs[1], signs[2], signs[0]};
      before = values;
    });
    to[words] = scaling.inverse()[0];
    to[words + 1] = sum_of_lanes<N>(excess);
  }
}

/// Writes one vector of columns of two terms of a panel. `term` is even, and bf16 terms must be
/// rounded already.
template <Arithmetic A, class V>
void put_terms(float* columns, int64_t term, const V& first, const V& second) {
  if constexpr (A == Arithmetic::bf16) {
    store(columns + term / 2 * kPanel, paired(first, second));
  } else {
    store(columns + term * kPanel, first);
    store(columns + (term + 1) * kPanel, second);
  }
}

/// Completes a panel in which the first `terms` terms have been put.
template <Arithmetic A>
void finish_panel(float* panel, int64_t terms) {
  if constexpr (A == Arithmetic::inner_product) {
    using V = Scaling::V;
    const int64_t words = words_for(A, terms);
    std::fill(panel + terms * kPanel, panel + words * kPanel, 0.0F);
    Scaling scaling;
    for (int64_t k = 0; k < terms; ++k) scaling.include(load<kPanel>(panel + k * kPanel));
    const V factor = scaling.factor();
    V excess{};
    for (float* group = panel; group < panel + words * kPanel;
         group += kInnerProductPeriod * kPanel) {
      std::array<V, kInnerProductPeriod> values;
#pragma GCC unroll 6
      for (int64_t k = 0; k < kInnerProductPeriod; ++k) {
        values[k] = load<kPanel>(group + k * kPanel) * factor;
        store(group + k * kPanel, values[k]);
      }
      excess += values[0] * values[1] - values[3] * values[4];
    }
    store(panel + words * kPanel, scaling.inverse());
    store(panel + (words + 1) * kPanel, excess);
  }
}

}  // namespace passl::cpu
