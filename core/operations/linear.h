#pragma once

// The linear layer of transformers and ConvNeXts, fused with the steps around it, and its gradient.

#include <cstdint>

#include "core/operations/convolution.h"

namespace passl::op {

/// y = activation(x * transpose(weight) + bias) * scale * kept + residual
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
///
/// kept[N, 1], in the master type, has a factor for each image, which is how a path is dropped.
/// `products` [..., K or 2K] is what the activation is applied to, in the type of x. It is present
/// only if the gradient needs it.
struct Linear {
  enum Input : uint8_t { x, weight, bias, scale, residual, kept };  // the last four are optional
  enum Output : uint8_t { y, products };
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
  static constexpr Recomputation kRecomputation = Recomputation::dominant;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& operation) {
    return operation.outputs[0].rows() * operation.inputs[weight].elements();
  }
};

/// x, weight, products, scale, kept, dy -> dx, dweight, dbias, dscale. Each output is optional.
/// `products` is needed with an activation, a gate or `dscale`. The gradient of the products may be
/// rounded to the type of x before it meets x and the weight. That of the residual is dy itself.
struct LinearGrad {
  enum Input : uint8_t { x, weight, products, scale, kept, dy };
  enum Output : uint8_t { dx, dweight, dbias, dscale };

  Linear linear;

  static constexpr std::string_view kName = "LinearGrad";
  static constexpr BatchUse kBatchUse = BatchUse::layer_gradient;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& operation) {
    const int64_t count =
        (operation.outputs[dx].present() ? 1 : 0) + (operation.outputs[dweight].present() ? 1 : 0);
    return count * operation.inputs[dy].rows() * operation.inputs[weight].elements();
  }
};

/// Describes a Linear, or its gradient, as a product of [rows, depth] by the transpose of
/// [products, depth].
struct LinearSizes {
  explicit LinearSizes(const Operation& operation)
      : LinearSizes(operation.inputs[Linear::weight], operation.op.is<Linear>()
                                                          ? operation.outputs[Linear::y]
                                                          : operation.inputs[LinearGrad::dy]) {}

  LinearSizes(const TensorType& weight, const TensorType& y)
      : rows(y.rows()),
        image_rows(rows / y.shape[0]),
        columns(y.columns()),
        products(weight.shape[0]),
        depth(weight.elements() / products),
        patch(weight.shape.size() == 4 ? weight.shape[1] : 1) {}

  /// Views [rows, width] as images, so that a 1x1 convolution can multiply it.
  TensorType as_images(DType dtype, int64_t width) const {
    return {dtype, {rows / image_rows, 1, image_rows, width}};
  }

  int64_t rows;
  int64_t image_rows;  // those of one image
  int64_t columns;     // of y
  int64_t products;    // twice `columns` if the layer is gated, and otherwise the same
  int64_t depth;
  int64_t patch;  // the side of a patch; if it is 1, x already is the matrix [rows, depth]
};

/// The two products of a LinearGrad as the gradients of a 1x1 convolution, and the workspace that
/// their operands need.
struct LinearGradProducts {
  explicit LinearGradProducts(const Operation& operation) {
    const LinearSizes sizes(operation);
    const std::vector<TensorType>& in = operation.inputs;
    const TensorType rows = sizes.as_images(in[LinearGrad::x].dtype, sizes.depth);
    const TensorType dproducts = sizes.as_images(rows.dtype, sizes.products);
    const TensorType weight{in[LinearGrad::weight].dtype, {sizes.products, 1, 1, sizes.depth}};
    to_x = {ConvInputGrad{}, {dproducts, weight}, {rows}};
    to_weight = {ConvWeightGrad{}, {rows, dproducts}, {weight}};
    if (in[LinearGrad::products].present() || in[LinearGrad::scale].present() ||
        in[LinearGrad::kept].present())
      gradient_bytes = aligned(dproducts.bytes());
    if (sizes.patch > 1) patch_bytes = aligned(rows.bytes());
  }

  Operation to_x{ConvInputGrad{}, {}, {}};
  Operation to_weight{ConvWeightGrad{}, {}, {}};
  size_t gradient_bytes = 0;  // of the products' gradient; 0 if that is dy itself
  size_t patch_bytes = 0;     // of x cut into patches; 0 if x is a matrix already
};

}  // namespace passl::op
