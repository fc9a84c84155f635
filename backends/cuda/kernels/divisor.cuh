#pragma once

// Division by a number that is known before the launch. A GPU has no instruction for division, and
// calls a long routine for one of 64 bits.

#include <bit>
#include <cstdint>

namespace passl::cuda {

/// Divides any non-negative int64_t exactly, by multiplying with the divisor's reciprocal rounded
/// up (Granlund and Montgomery, 1994).
class Divisor {
 public:
  struct Result {
    int64_t quotient;
    int64_t remainder;
  };

  /// `value` must be positive.
  explicit Divisor(int64_t value)
      : value_(value),
        shift_(static_cast<int>(std::bit_width(static_cast<uint64_t>(value - 1)))),
        reciprocal_(static_cast<uint64_t>((__uint128_t{1} << (63 + shift_)) / value) + 1) {}

  constexpr int64_t value() const { return value_; }

  constexpr Result divide(int64_t number) const {
    const __uint128_t product = __uint128_t{2 * static_cast<uint64_t>(number)} * reciprocal_;
    const auto quotient = static_cast<int64_t>(static_cast<uint64_t>(product >> 64U) >> shift_);
    return {quotient, number - quotient * value_};
  }

 private:
  int64_t value_;
  int shift_;
  uint64_t reciprocal_;
};

}  // namespace passl::cuda
