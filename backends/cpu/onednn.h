#pragma once

#include <cstdint>

#include "core/backend.h"

/// The one place that speaks to oneDNN, in versions 2 and 3.
namespace passl::cpu {

/// Which of a convolution's three tensors is computed from the other two.
enum class Unknown : uint8_t { y, x, weight };

/// A convolution in any direction. For a gradient, x, weight and y stand for their gradients where
/// that applies. Its kernels take the operands of op::Conv, op::ConvInputGrad or
/// op::ConvWeightGrad.
struct Convolution {
  Unknown unknown;
  op::Conv conv;
  TensorType x;
  TensorType weight;
  TensorType y;
};

/// bf16 needs Isa::avx512_bf16.
Kernel onednn_convolution(const Convolution& problem);

}  // namespace passl::cpu
