#pragma once

// The bfloat16 number format, and conversions that work on the host and on GPUs.

#include <bit>
#include <cstdint>

#include "core/support/host_device.h"

namespace passl {

/// The upper 16 bits of a float. It is an enumeration because loops over a struct do not vectorise.
enum class BFloat16 : uint16_t {};

PASSL_HOST_DEVICE inline float to_float(float value) { return value; }

PASSL_HOST_DEVICE inline float to_float(BFloat16 value) {
  return std::bit_cast<float>(static_cast<uint32_t>(value) << 16U);
}

/// Rounds to the nearest value of T, with ties to even.
template <class T>
PASSL_HOST_DEVICE T from_float(float value);

template <>
PASSL_HOST_DEVICE inline float from_float<float>(float value) {
  return value;
}

template <>
PASSL_HOST_DEVICE inline BFloat16 from_float<BFloat16>(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t rounded = bits + 0x7FFFU + ((bits >> 16U) & 1U);
  const bool is_nan = (bits & 0x7FFFFFFFU) > 0x7F800000U;  // rounding could turn NaN into a number
  return static_cast<BFloat16>((is_nan ? 0x7FC00000U : rounded) >> 16U);
}

}  // namespace passl
