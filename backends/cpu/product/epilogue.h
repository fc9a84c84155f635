#pragma once

// What happens to a tile of a product while it is still in the L1 cache.

#include <algorithm>

#include "backends/arithmetic/activation.h"
#include "backends/cpu/folded_norm.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/product/tile.h"
#include "backends/cpu/staging.h"
#include "core/operations/linear.h"

namespace passl::cpu {

/// A tile is kBlockRows rows of a strip of kColumnsPerTask products. Its panels are adjacent.
constexpr int64_t kTilePanel = kBlockRows * kPanel;
constexpr int64_t kTileFloats = kBlockRows * kColumnsPerTask;

/// The products in the order that tiles hold them: padded to pairs of panels and, in a gated layer,
/// with each panel of gates followed by the panel that it multiplies.
struct ProductOrder {
  int64_t columns;      // of y
  int64_t factors = 1;  // the products for each of those: 2 if gated

  int64_t size() const { return round_up(columns * factors, 2 * kPanel); }
  int64_t strips() const { return ceil_div(size(), kColumnsPerTask); }
  int64_t width_of(int64_t strip) const {
    return std::min(kColumnsPerTask, size() - strip * kColumnsPerTask);
  }
  /// These two return the column of y, and the row of the weight, that belong to a place.
  int64_t column_at(int64_t place) const {
    return (place / kPanel >> (factors - 1)) * kPanel + place % kPanel;
  }
  int64_t product_at(int64_t place) const {
    return column_at(place) + (place / kPanel & (factors - 1)) * columns;
  }
};

/// Turns tiles of products into elements of y, as op::Linear does. With only `order` and `y`, it
/// just stores them.
struct Epilogue {
  /// Prefetches the memory that `finish` will need for one row.
  void prefetch(int64_t row, int64_t strip, bool streams) const {
    const int64_t at = row * order.columns + order.column_at(strip * kColumnsPerTask);
    for (int64_t i = 0; i < kColumnsPerTask; i += kPanel) {
      if (!streams) y.prefetch(at + i);
      if (residual) residual.prefetch(at + i);
      if (norm.residual != nullptr) y.like(norm.residual).prefetch(at + i);
      if (products)
        products.prefetch(row * order.columns * order.factors +
                          order.product_at(strip * kColumnsPerTask + i));
    }
  }

  /// Writes `rows` rows of y from `row` on. It overwrites the tile.
  template <int N>
  void finish(float* tile, int64_t row, int64_t rows, int64_t strip) const {
    const int64_t width = order.width_of(strip);
    const int64_t first = strip * kColumnsPerTask;
    for (int64_t i = 0; i < width && (bias != nullptr || products); i += kPanel) {
      if (bias != nullptr) add_bias<N>(tile + i * kBlockRows, first + i);
      if (products) keep_products<N>(tile + i * kBlockRows, row, rows, first + i);
    }
    if (order.factors == 1) activate(tile, width * kBlockRows);
    std::array<float, kBlockRows> factors{1, 1, 1, 1, 1, 1};
    for (int64_t r = 0; r < rows && kept != nullptr; ++r) factors[r] = kept[(row + r) / image_rows];
    for (int64_t i = 0; i < width; i += order.factors * kPanel) {
      float* const panel = tile + i * kBlockRows;
      if (order.factors == 2) {
        activate(panel, kTilePanel);
        vector_for(kTilePanel, [panel](int64_t k) { panel[k] *= panel[kTilePanel + k]; });
      }
      for (int64_t lane = 0; lane < kPanel; lane += N)
        write<N>(panel + lane, row, rows, order.column_at(first + i) + lane, factors);
    }
  }

  /// Returns whether `finish_registers` does all that `finish` would.
  bool suits_registers() const {
    return activation == op::Linear::identity && order.factors == 1 && !products &&
           kept == nullptr && order.columns % (2 * kPanel) == 0;
  }

  /// Returns whether y is better written past the cache. It would not stay there anyway, and
  /// reading its old lines first costs a short product a quarter of its time.
  bool suits_streaming(int64_t rows) const {
    constexpr int64_t kLargeElements = 3'000'000;
    return suits_registers() && rows * order.columns >= kLargeElements &&
           reinterpret_cast<uintptr_t>(y.as<float>()) % sizeof(Vector<kPanel>) == 0;
  }

  /// Writes a whole tile to y, straight from the registers. Only AVX-512 `streams`.
  template <Arithmetic A, int N, size_t Rows, size_t Vectors>
  void finish_registers(TileSums<N, Rows, Vectors>& tile, int64_t row, int64_t column,
                        bool streams) const {
    const auto each = [](const auto& body) { for_each_register<Rows, Vectors>(body); };
    if (bias != nullptr) each([&](int r, int v) { tile[r][v] += load<N>(bias + column + v * N); });
    if (scale != nullptr)
      each([&](int r, int v) { tile[r][v] *= load<N>(scale + column + v * N); });
    const int64_t stride = order.columns;
    const int64_t corner = row * stride + column;
    y.with_type([&]<class T>(T* to) {
      const auto at = [=](int r, int v) { return corner + r * stride + v * N; };
      if (const T* added = residual.as<T>())
        each([&](int r, int v) { tile[r][v] += load<N>(added + at(r, v)); });
      if (norm) {
        each([&](int r, int v) {
          tile[r][v] = norm.apply<T, N>(tile[r][v], column + v * N, at(r, v));
        });
      }
      if constexpr (A == Arithmetic::bf16) {
        each([&](int r, int v) {
          if (v % 2 != 0) return;
          narrow(tile[r][v], tile[r][v], tile[r][v + 1]);
          if (streams) return stream(to + at(r, v), tile[r][v]);
          std::memcpy(to + at(r, v), &tile[r][v], sizeof(tile[r][v]));
        });
        return;
      } else if constexpr (N == kPanel && std::is_same_v<T, float>) {
        if (streams) return each([&](int r, int v) { stream(to + at(r, v), tile[r][v]); });
      }
      each([&](int r, int v) { store(to + at(r, v), tile[r][v]); });
    });
  }

  ProductOrder order;
  Activations y;
  Activations products{};
  const float* bias = nullptr;
  op::Linear::Activation activation = op::Linear::identity;
  const float* scale = nullptr;
  const float* kept = nullptr;
  int64_t image_rows = 1;
  Activations residual{};
  FoldedNorm norm{};  // in place of all the steps above; y's columns must fill their panels

 private:
  template <int N>
  void add_bias(float* panel, int64_t place) const {
    for (int64_t lane = 0; lane < kPanel; lane += N) {
      const Vector<N> added = load_first<N>(bias + order.product_at(place + lane),
                                            order.columns - order.column_at(place + lane));
      for (int64_t i = lane; i < kTilePanel; i += kPanel)
        store(panel + i, load<N>(panel + i) + added);
    }
  }

  template <int N>
  void keep_products(const float* panel, int64_t row, int64_t rows, int64_t place) const {
    const Activations to = products;
    const int64_t stride = order.columns * order.factors;
    const int64_t at = row * stride + order.product_at(place);
    const int64_t count = order.columns - order.column_at(place);
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t lane = 0; lane < kPanel; lane += N)
        to.write<N>(at + r * stride + lane, load<N>(panel + r * kPanel + lane), count - lane);
    }
  }

  void activate(float* values, int64_t count) const {
    if (activation == op::Linear::identity) return;
    with_constant<op::Linear::silu>(activation, [=](auto chosen) {
      vector_for(count, [=](int64_t i) { values[i] = arithmetic::activate(chosen, values[i]); });
    });
  }

  /// The local copies tell the compiler that the stores cannot change them.
  template <int N>
  void write(const float* sums, int64_t row, int64_t rows, int64_t column,
             const std::array<float, kBlockRows>& factors) const {
    const Activations to = y;
    const Activations added = residual;
    const int64_t stride = order.columns;
    const int64_t count = stride - column;
    const bool is_scaled = scale != nullptr || kept != nullptr;
    const Vector<N> gain =
        scale != nullptr ? load_first<N>(scale + column, count) : Vector<N>{} + 1;
    for (int64_t r = 0, at = row * stride + column; r < rows; ++r, at += stride) {
      Vector<N> value = load<N>(sums + r * kPanel);
      if (is_scaled) value *= gain * factors[r];
      if (added) value += added.read<N>(at, count);
      if (norm) to.with_type([&]<class T>(T*) { value = norm.apply<T, N>(value, column, at); });
      to.write<N>(at, value, count);
    }
  }
};

}  // namespace passl::cpu
