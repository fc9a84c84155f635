#pragma once

// The float16 number format, and conversions that work on the host and on GPUs.

#include "core/graph/bfloat16.h"

namespace passl {

/// IEEE 754's half precision: 5 bits of exponent and 10 of fraction. The largest value is 65504.
enum class Float16 : uint16_t {};

PASSL_HOST_DEVICE inline float to_float(Float16 value) {
  const auto bits = static_cast<uint16_t>(value);
#ifdef __CUDA_ARCH__
  float wide = 0;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(bits));
  return wide;
#else
  const uint32_t sign = (bits & 0x8000U) << 16U;
  const uint32_t rest = bits & 0x7FFFU;
  if (rest >= 0x7C00U) return std::bit_cast<float>(sign | 0x7F800000U | rest << 13U);
  const float magnitude = rest < 0x400U ? static_cast<float>(rest) * 0x1p-24F  // subnormal
                                        : std::bit_cast<float>((rest << 13U) + (112U << 23U));
  return sign != 0 ? -magnitude : magnitude;
#endif
}

/// Values from 65520 up become infinite.
template <>
PASSL_HOST_DEVICE inline Float16 from_float<Float16>(float value) {
#ifdef __CUDA_ARCH__
  uint16_t bits = 0;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return static_cast<Float16>(bits);
#else
  const uint32_t sign = std::bit_cast<uint32_t>(value) >> 16U & 0x8000U;
  const uint32_t rest = std::bit_cast<uint32_t>(value) & 0x7FFFFFFFU;
  const auto magnitude = std::bit_cast<float>(rest);
  if (rest > 0x7F800000U) return static_cast<Float16>(sign | 0x7E00U);
  if (magnitude >= 65520) return static_cast<Float16>(sign | 0x7C00U);
  // Floats just above 0.5 are 2^-24 apart, like fp16's subnormals, so adding 0.5 does the rounding.
  if (magnitude < 0x1p-14F)
    return static_cast<Float16>(sign | (std::bit_cast<uint32_t>(magnitude + 0.5F) & 0x7FFU));
  const uint32_t rounded = rest + 0xFFFU + (rest >> 13U & 1U);
  return static_cast<Float16>(sign | (rounded - (112U << 23U)) >> 13U);
#endif
}

}  // namespace passl
