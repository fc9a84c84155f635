#pragma once

#include <bit>
#include <cstdint>

#include "core/runtime/everywhere.h"

namespace passl {

/// The upper half of a float. An enumeration, unlike a struct, lets loops over it vectorise.
enum class BFloat16 : uint16_t {};

PASSL_EVERYWHERE inline float to_float(float value) { return value; }

PASSL_EVERYWHERE inline float to_float(BFloat16 value) {
  return std::bit_cast<float>(static_cast<uint32_t>(value) << 16U);
}

/// Rounds to the nearest value of T, with ties to even.
template <class T>
PASSL_EVERYWHERE T from_float(float value);

template <>
PASSL_EVERYWHERE inline float from_float<float>(float value) {
  return value;
}

template <>
PASSL_EVERYWHERE inline BFloat16 from_float<BFloat16>(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t rounded = bits + 0x7FFFU + ((bits >> 16U) & 1U);
  const bool is_nan = (bits & 0x7FFFFFFFU) > 0x7F800000U;  // rounding could carry it into a number
  return static_cast<BFloat16>((is_nan ? 0x7FC00000U : rounded) >> 16U);
}

}  // namespace passl
