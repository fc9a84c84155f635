#pragma once

#include <cstdint>

#include "core/backend.h"

/// The algorithms that convolution.cpp chooses from.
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

/// Any convolution. bf16 needs Isa::avx512_bf16.
Kernel onednn_convolution(const Convolution& problem);

/// Whether the problem is one of the strided weight gradients that oneDNN 2 and 3 get wrong.
bool is_unsafe_in_onednn(const Convolution& problem);

/// Whether Winograd's algorithm applies to an fp32 problem, and pays.
bool suits_winograd(const Convolution& problem);
Kernel winograd_convolution(const Convolution& problem);

/// Whether an fp32 problem is a weight gradient that oneDNN would be slow or wrong at.
bool suits_packing(const Convolution& problem);
Kernel packed_weight_gradient(const Convolution& problem);

}  // namespace passl::cpu
