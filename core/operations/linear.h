#pragma once

// The linear layer of transformers and ConvNeXts, fused with the steps around it.

#include <cstdint>

#include "core/operations/operation.h"

namespace passl::op {

/// y = activation(x * transpose(weight) + bias) * scale + residual
///
/// With weight[K, C], x[..., C] gives y[..., K]. With weight[K, P, P, C], the images x[N, H, W, C]
/// are cut into patches of P x P pixels, which gives y[N, H / P, W / P, K]. That is a convolution
/// whose stride is its size, so the rows and columns beyond the last whole patch are ignored.
///
/// If `gated`, the weight and the bias have 2K outputs. The activation of the first K is multiplied
/// by the other K, which with `silu` is SwiGLU.
///
/// The weight, the bias and scale[K] are in the master type, and the residual is like y. The weight
/// is rounded to the type of x, and sums are in the master type. A back end may round the product
/// to the type of x before it adds the bias.
struct Linear {
  enum Input : uint8_t { x, weight, bias, scale, residual };  // the last three are optional
  enum Activation : uint8_t {
    identity,
    gelu,        // v * (1 + erf(v / sqrt(2))) / 2
    tanh_gelu,   // v * (1 + tanh(sqrt(2 / pi) * (v + 0.044715 * v^3))) / 2
    quick_gelu,  // v * sigmoid(1.702 * v)
    silu,        // v * sigmoid(v)
  };
  Activation activation = identity;
  bool gated = false;

  static constexpr std::string_view kName = "Linear";
  static constexpr BatchUse kBatchUse = BatchUse::per_image;
  static constexpr Recomputation kRecomputation = Recomputation::expensive;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& operation) {
    return operation.outputs[0].rows() * operation.inputs[weight].elements();
  }
};

/// Describes a Linear as a product of [rows, depth] by the transpose of [products, depth].
struct LinearSizes {
  explicit LinearSizes(const Operation& operation)
      : rows(operation.outputs[0].rows()),
        columns(operation.outputs[0].columns()),
        products(operation.inputs[Linear::weight].shape[0]),
        depth(operation.inputs[Linear::weight].elements() / products),
        patch(operation.inputs[Linear::weight].shape.size() == 4
                  ? operation.inputs[Linear::weight].shape[1]
                  : 1) {}

  int64_t rows;
  int64_t columns;   // of y
  int64_t products;  // twice `columns` if the layer is gated, and otherwise the same
  int64_t depth;
  int64_t patch;  // the side of a patch; if it is 1, x already is the matrix [rows, depth]
};

}  // namespace passl::op
