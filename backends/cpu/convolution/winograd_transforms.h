#pragma once

// The transforms of Winograd's F(4x4, 3x3) (Lavin and Gray, 2016), along one axis, for any type V
// of numbers or vectors. In the paper's notation, y = At [(G w) * (Bt x)], where * multiplies
// element by element.
//
// The polynomials are evaluated at 0, a, -a, b, -b and infinity. The usual a = 1 and b = 2 give
// coefficients from 1/24 to 8. The values below keep them near 1, which loses fewer digits.

#include <array>
#include <cstddef>

namespace passl::cpu::winograd {

constexpr float a = 0.625F;
constexpr float b = 1.5F;
constexpr float aa = a * a;
constexpr float bb = b * b;
// The reciprocals of the Lagrange denominators at 0, at either a and at either b.
constexpr float k0 = 1 / (aa * bb);
constexpr float ka = 1 / (2 * aa * (aa - bb));
constexpr float kb = 1 / (2 * bb * (bb - aa));

/// Multiplies by Bt, which turns 6 input pixels into 6 points.
struct Input {
  static constexpr size_t kSize = 6;

  template <class V>
  static std::array<V, 6> apply(const std::array<V, 6>& x) {
    const V even_a = x[4] - bb * x[2];
    const V odd_a = x[3] - bb * x[1];
    const V even_b = x[4] - aa * x[2];
    const V odd_b = x[3] - aa * x[1];
    return {x[4] - (aa + bb) * x[2] + aa * bb * x[0],
            even_a + a * odd_a,
            even_a - a * odd_a,
            even_b + b * odd_b,
            even_b - b * odd_b,
            x[5] - (aa + bb) * x[3] + aa * bb * x[1]};
  }
};

/// Multiplies by G, which turns 3 filter taps into 6 points.
struct Filter {
  static constexpr size_t kSize = 3;

  template <class V>
  static std::array<V, 6> apply(const std::array<V, 3>& w) {
    const V even_a = ka * (w[0] + aa * w[2]);
    const V even_b = kb * (w[0] + bb * w[2]);
    return {k0 * w[0],
            even_a + ka * a * w[1],
            even_a - ka * a * w[1],
            even_b + kb * b * w[1],
            even_b - kb * b * w[1],
            w[2]};
  }
};

/// Multiplies by At, which turns 6 points into 4 output pixels.
struct Output {
  static constexpr size_t kSize = 6;

  template <class V>
  static std::array<V, 4> apply(const std::array<V, 6>& m) {
    const V even_a = m[1] + m[2];
    const V odd_a = m[1] - m[2];
    const V even_b = m[3] + m[4];
    const V odd_b = m[3] - m[4];
    return {m[0] + even_a + even_b, a * odd_a + b * odd_b, aa * even_a + bb * even_b,
            m[5] + aa * a * odd_a + bb * b * odd_b};
  }
};

/// Multiplies by A, the transpose of Output. The weight gradient is Gt [(A dy) * (Bt x)].
struct OutputGradient {
  static constexpr size_t kSize = 4;

  template <class V>
  static std::array<V, 6> apply(const std::array<V, 4>& dy) {
    const V even_a = dy[0] + aa * dy[2];
    const V odd_a = dy[1] + aa * dy[3];
    const V even_b = dy[0] + bb * dy[2];
    const V odd_b = dy[1] + bb * dy[3];
    return {dy[0], even_a + a * odd_a, even_a - a * odd_a, even_b + b * odd_b, even_b - b * odd_b,
            dy[3]};
  }
};

/// Multiplies by Gt, the transpose of Filter.
struct FilterGradient {
  static constexpr size_t kSize = 6;

  template <class V>
  static std::array<V, 3> apply(const std::array<V, 6>& m) {
    const V even_a = ka * (m[1] + m[2]);
    const V even_b = kb * (m[3] + m[4]);
    return {k0 * m[0] + even_a + even_b, ka * a * (m[1] - m[2]) + kb * b * (m[3] - m[4]),
            m[5] + aa * even_a + bb * even_b};
  }
};

/// Applies a transform along both axes, from `get(row, column)` to `put(row, column, value)`.
template <class Rule, class Get, class Put>
void transform(const Get& get, const Put& put) {
  using Line = std::array<decltype(get(0, 0)), Rule::kSize>;
  constexpr int kIn = Rule::kSize;
  constexpr int kOut = std::tuple_size_v<decltype(Rule::apply(Line{}))>;
  std::array<Line, kOut> half;  // transposed
#pragma GCC unroll 6
  for (int row = 0; row < kIn; ++row) {
    Line line;
#pragma GCC unroll 6
    for (int column = 0; column < kIn; ++column) line[column] = get(row, column);
    const auto result = Rule::apply(line);
#pragma GCC unroll 6
    for (int column = 0; column < kOut; ++column) half[column][row] = result[column];
  }
#pragma GCC unroll 6
  for (int column = 0; column < kOut; ++column) {
    const auto result = Rule::apply(half[column]);
#pragma GCC unroll 6
    for (int row = 0; row < kOut; ++row) put(row, column, result[row]);
  }
}

}  // namespace passl::cpu::winograd
