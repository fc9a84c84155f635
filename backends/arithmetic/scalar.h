#pragma once

// The headers of this folder hold the fp32 arithmetic of one element, which the CPU and CUDA
// kernels share. It branches on data only by selecting, so that loops over it vectorise. A NaN
// always reaches the result, because the step's "finite" flag depends on seeing it.
//
// This header has the functions that several families of operations use.

#include <bit>
#include <cmath>
#include <cstdint>

#include "core/support/host_device.h"

namespace passl::arithmetic {

PASSL_HOST_DEVICE inline float at_least(float x, float floor) { return x < floor ? floor : x; }

/// Computes e^x to within two units in the last place. The result is 0 for x < -87, and infinite
/// for x > 88.
PASSL_HOST_DEVICE inline float exponential(float x) {
  constexpr float kRounder = 0x1.8p23F;  // adding it leaves a whole number in the low bits
  const float shifted = x * 1.44269504F + kRounder;
  const float n = shifted - kRounder;
  const float r = (x - n * 0.693359375F) + n * 2.12194440e-4F;  // x - n ln 2, in two parts
  float series = 1.0F / 5040;
  series = series * r + 1.0F / 720;
  series = series * r + 1.0F / 120;
  series = series * r + 1.0F / 24;
  series = series * r + 1.0F / 6;
  series = series * r + 0.5F;
  series = series * r * r + r + 1;
  const float result =
      series * std::bit_cast<float>((std::bit_cast<uint32_t>(shifted) + 127) << 23U);
  const float bounded = x > 88 ? INFINITY : result;
  return x < -87 ? 0 : bounded;
}

}  // namespace passl::arithmetic
