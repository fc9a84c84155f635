#pragma once

// The convolution that filters each channel by itself, and its gradient.

#include <cstdint>

#include "core/operations/operation.h"

namespace passl::op {

/// x[N, H, W, C], weight[C, R, R, 1], bias[C] -> y[N, H, W, C]: cross-correlation at stride 1. R is
/// odd, and the images are padded with R / 2 zeros on each side. The weight, the bias and the sums
/// are in the master type. Unlike Conv's, the weight is not rounded to the type of x.
struct DepthwiseConv {
  enum Input : uint8_t { x, weight, bias /* optional */ };

  static constexpr std::string_view kName = "DepthwiseConv";
  static constexpr BatchUse kBatchUse = BatchUse::per_image;
  static constexpr Recomputation kRecomputation = Recomputation::expensive;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& operation) {
    return operation.outputs[0].rows() * operation.inputs[weight].elements();
  }
};

/// x, weight, dy -> dx, dweight, dbias. The last two are in the master type.
struct DepthwiseConvGrad {
  enum Input : uint8_t { x, weight, dy };
  enum Output : uint8_t { dx, dweight, dbias };

  static constexpr std::string_view kName = "DepthwiseConvGrad";
  static constexpr BatchUse kBatchUse = BatchUse::layer_gradient;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& operation) {
    return 2 * DepthwiseConv::multiplications(operation);
  }
};

}  // namespace passl::op
