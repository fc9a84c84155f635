#pragma once

// Operations in which each output element depends on one element of each input.

#include <cstdint>

#include "core/operations/operation.h"

namespace passl::op {

/// x -> y. Copies the elements in order, into the type and shape of the output.
struct Cast {
  bool stops_gradient = false;

  static constexpr std::string_view kName = "Cast";
  static constexpr BatchUse kBatchUse = BatchUse::per_image;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

/// x -> y. Applies a function, with the constants `a` and `b`, to each element.
struct Unary {
  enum Function : uint8_t {
    affine,      // a * x + b
    power,       // x^a
    exp,         // e^x
    softplus,    // log(1 + e^x)
    sigmoid,     // 1 / (1 + e^-x)
    at_least,    // max(x, a), keeping NaN
    above,       // 1 where x > a, else 0
    normal_cdf,  // the standard normal distribution's integral up to x
    is_finite,   // 1 or 0
  };
  Function function = affine;
  double a = 0;
  double b = 0;

  static constexpr std::string_view kName = "Unary";
  static constexpr BatchUse kBatchUse = BatchUse::per_image;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array kInPlace{InPlace{.input = 0, .output = 0}};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

/// a, b -> y, element by element. An operand with one row or one column is repeated to fit.
struct Binary {
  enum Function : uint8_t { add, subtract, multiply };
  Function function = add;

  static constexpr std::string_view kName = "Binary";
  static constexpr BatchUse kBatchUse = BatchUse::conditional;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array kInPlace{InPlace{.input = 0, .output = 0},
                                       InPlace{.input = 1, .output = 0}};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

/// x -> y. Repeats the single row, column or element of x to fill y.
struct Broadcast {
  static constexpr std::string_view kName = "Broadcast";
  static constexpr BatchUse kBatchUse = BatchUse::per_image;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

/// x[rows, columns], columns[rows, 1] -> y[rows, columns]. Copies x, and writes `value` in column
/// `columns[i]` of each row i.
struct Mask {
  double value = 0;

  static constexpr std::string_view kName = "Mask";
  static constexpr BatchUse kBatchUse = BatchUse::per_image;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array kInPlace{InPlace{.input = 0, .output = 0}};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

}  // namespace passl::op
