#pragma once

// Layer normalisation, and its gradient.

#include <cstdint>

#include "core/operations/operation.h"

namespace passl::op {

/// x[..., C], scale[C], shift[C] -> y[..., C] = (x - mean) / sqrt(variance + epsilon) * scale +
/// shift, with the mean and the biased variance of each row of C channels. The scale, the shift and
/// the arithmetic are in the master type. The variance must stay accurate when the mean is far
/// larger than the deviation.
struct LayerNorm {
  enum Input : uint8_t { x, scale, shift };
  double epsilon = 1e-6;

  static constexpr std::string_view kName = "LayerNorm";
  static constexpr BatchUse kBatchUse = BatchUse::per_image;
  static constexpr Recomputation kRecomputation = Recomputation::cheap;
  static constexpr std::array kInPlace{InPlace{.input = x, .output = 0}};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

/// x, scale, dy, added -> dx, dscale, dshift. The mean and the variance are measured again. `added`
/// is another term of the gradient of x: adding it here saves a pass over memory wherever a
/// residual branch forks.
struct LayerNormGrad {
  enum Input : uint8_t { x, scale, dy, added /* optional */ };
  enum Output : uint8_t { dx, dscale, dshift };

  LayerNorm norm;

  static constexpr std::string_view kName = "LayerNormGrad";
  static constexpr BatchUse kBatchUse = BatchUse::layer_gradient;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array kInPlace{InPlace{.input = dy, .output = dx}};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

}  // namespace passl::op
