#pragma once

// Convolution, which is also the linear layer, and its two gradients.

#include <cstdint>

#include "core/operations/operation.h"

namespace passl::op {

/// x[N, H, W, C], weight[K, R, S, C] -> y[N, P, Q, K]: cross-correlation without a bias. The weight
/// arrives in the master type and is rounded to the type of x. Matrices count as 1x1 images, so
/// x[N, C], weight[K, C] -> y[N, K] is a linear layer.
struct Conv {
  int64_t stride = 1;
  int64_t padding = 0;
  /// A hint that half or more of x, and of dy, is zero. It changes the result only by rounding.
  bool is_sparse = false;

  static constexpr std::string_view kName = "Conv";
  static constexpr BatchUse kBatchUse = BatchUse::per_image;
  static constexpr Recomputation kRecomputation = Recomputation::expensive;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& operation) {
    return operation.outputs[0].rows() * operation.inputs[1].elements();
  }
};

/// dy[N, P, Q, K], weight[K, R, S, C] -> dx[N, H, W, C]
struct ConvInputGrad {
  Conv conv;

  static constexpr std::string_view kName = "ConvInputGrad";
  static constexpr BatchUse kBatchUse = BatchUse::per_image;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& operation) {
    return operation.inputs[0].rows() * operation.inputs[1].elements();
  }
};

/// x[N, H, W, C], dy[N, P, Q, K] -> dweight[K, R, S, C], in the master type.
struct ConvWeightGrad {
  Conv conv;

  static constexpr std::string_view kName = "ConvWeightGrad";
  static constexpr BatchUse kBatchUse = BatchUse::sums_images;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& operation) {
    return operation.inputs[1].rows() * operation.outputs[0].elements();
  }
};

}  // namespace passl::op
