#pragma once

#include <cstdint>

#include "core/runtime/backend.h"
#include "core/operations/convolution.h"
#include "core/graph/extents.h"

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

/// A square of an image that may hang over its edges.
struct Patch {
  int64_t image;
  int64_t top;
  int64_t left;

  bool covers(const Extents& sizes, int64_t i, int64_t j) const {
    return static_cast<uint64_t>(top + i) < static_cast<uint64_t>(sizes.height) &&
           static_cast<uint64_t>(left + j) < static_cast<uint64_t>(sizes.width);
  }
  int64_t index(const Extents& sizes, int64_t i, int64_t j) const {
    return sizes.index(image, top + i, left + j);
  }
};

/// Any convolution. bf16 needs Isa::avx512_bf16.
Kernel onednn_convolution(const Convolution& problem);

/// Whether the problem is one of the strided weight gradients that oneDNN 2 and 3 get wrong.
bool is_unsafe_in_onednn(const Convolution& problem);

/// Whether Winograd's algorithm applies, and pays against a direct one in fp32.
bool suits_winograd(const Convolution& problem);
Kernel winograd_convolution(const Convolution& problem);

/// Whether the problem is one that oneDNN would be slow or wrong at, and packing covers.
bool suits_packing(const Convolution& problem);
/// bf16 needs Isa::avx512_bf16.
Kernel packed_convolution(const Convolution& problem);

}  // namespace passl::cpu
