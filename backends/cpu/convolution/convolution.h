#pragma once

// The convolution algorithms of the CPU back end. convolution.cpp chooses among them.

#include <cstdint>
#include <optional>

#include "core/graph/extents.h"
#include "core/operations/convolution.h"
#include "core/operations/norm.h"
#include "core/runtime/backend.h"

namespace passl::cpu {

/// Says which of a convolution's three tensors is computed from the other two.
enum class Direction : uint8_t { forward, input_gradient, weight_gradient };

/// A convolution problem in any direction. x, weight and y give the types of those tensors or of
/// their gradients. Depending on the direction, a kernel for it takes the operands of op::Conv,
/// op::ConvInputGrad or op::ConvWeightGrad.
struct Convolution {
  Direction direction;
  op::Conv conv;
  TensorType x;
  TensorType weight;
  TensorType y;
  /// If set, a forward pass also applies this norm, and takes the inputs of FoldedNorm. All
  /// but onednn_convolution can.
  std::optional<op::FrozenNorm> norm{};
};

/// A square window on an image, which may extend past the image's edges.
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

/// Handles any convolution. bf16 needs Isa::avx512_bf16.
Kernel onednn_convolution(const Convolution& problem);

/// Returns whether the problem is one of the strided weight gradients that oneDNN 2 and 3 get
/// wrong.
bool is_unsafe_in_onednn(const Convolution& problem);

/// Returns whether Winograd's algorithm applies, and is faster than a direct convolution in fp32.
bool suits_winograd(const Convolution& problem);
Kernel winograd_convolution(const Convolution& problem);

/// Returns whether packed_convolution handles the problem, and oneDNN would be slower or wrong.
bool suits_packing(const Convolution& problem);
/// Handles the problems that suits_packing accepts.
Kernel packed_convolution(const Convolution& problem);

/// Returns whether sparse_convolution handles the problem, and is likely to be the fastest.
bool suits_sparsity(const Convolution& problem);
Kernel sparse_convolution(const Convolution& problem);

}  // namespace passl::cpu
