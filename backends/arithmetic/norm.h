#pragma once

// The arithmetic of batch-norm and its gradient for one element.

#include <cmath>
#include <cstdint>

#include "backends/arithmetic/scalar.h"
#include "core/operations/norm.h"

namespace passl::arithmetic {

PASSL_HOST_DEVICE inline float inverse_deviation(float variance) {
  return 1 / std::sqrt(variance + static_cast<float>(op::kNormEpsilon));
}

/// Computes batch-norm before the residual and the ReLU. `gain` is scale * inverse_deviation.
/// Subtracting the mean first keeps the digits of a channel whose mean is far larger than its
/// deviation.
PASSL_HOST_DEVICE inline float normalize(float x, float mean, float gain, float shift) {
  return (x - mean) * gain + shift;
}

/// Computes batch-norm's input gradient from dz, the gradient before the ReLU. `dz_mean` is the
/// mean of dz over the group, and `slope` is the mean of dz * (x - mean) times inverse_deviation^2.
PASSL_HOST_DEVICE inline float normalize_gradient(float dz, float x, float mean, float gain,
                                                  float dz_mean, float slope) {
  return (dz - dz_mean - (x - mean) * slope) * gain;
}

/// Computes op::MergeGroups for channel `c`. `pairs` is [pieces, 2, channels].
PASSL_HOST_DEVICE inline void merge_groups(const float* pairs, const float* weights, int64_t pieces,
                                           int64_t channels, bool are_moments, int64_t c,
                                           float* pair, float* firsts, float* seconds) {
  float first = 0;
  float second = 0;
  for (int64_t i = 0; i < pieces; ++i) first += weights[i] * pairs[2 * i * channels + c];
  for (int64_t i = 0; i < pieces; ++i) {
    const float distance = are_moments ? pairs[2 * i * channels + c] - first : 0;
    second += weights[i] * (pairs[(2 * i + 1) * channels + c] + distance * distance);
  }
  pair[c] = firsts[c] = first;
  pair[channels + c] = seconds[c] = second;
}

}  // namespace passl::arithmetic
