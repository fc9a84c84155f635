#include "weights/export/onnx_operations.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/graph/extents.h"
#include "core/operations/convolution.h"
#include "core/operations/depthwise.h"
#include "core/operations/elementwise.h"
#include "core/operations/layer_norm.h"
#include "core/operations/linear.h"
#include "core/operations/matrices.h"
#include "core/operations/norm.h"
#include "core/operations/pooling.h"
#include "core/operations/tokens.h"
#include "core/support/error.h"

namespace passl {
namespace {

using OnnxName = OnnxGraph::Value;

constexpr int64_t kLayerNormOpset = 17;
// In the shape that Reshape takes, these two stand for the operand's own length on that axis, and
// for the length that the other axes leave.
constexpr int64_t kSameLength = 0;
constexpr int64_t kRemainingLength = -1;

/// What the translation of one node works with.
struct NodeTranslation {
  OnnxGraph& onnx;
  OnnxValues& values;
  const Node& node;

  bool has(size_t input) const { return static_cast<bool>(node.inputs.at(input)); }
  /// Returns an operand in our own layout.
  OnnxName in(size_t input) const { return values.get(node.inputs.at(input)); }
  /// Returns images as NCHW, or a convolution's weight as OIHW.
  OnnxName planes(size_t input) const {
    return values.get(node.inputs.at(input), OnnxLayout::channels_first);
  }
  OnnxName with_number(const char* operation, const OnnxName& x, double number) const {
    return onnx.node(operation, {x, onnx.constant({DType::f32, {}}, {number})});
  }
  /// Combines `x` with an optional operand, or returns it as it is if that is absent.
  OnnxName with_optional(const char* operation, const OnnxName& x, size_t input) const {
    return has(input) ? onnx.node(operation, {x, in(input)}) : x;
  }
  /// Gives `x` the shape of the node's output, for any number of images.
  OnnxName shaped_as_output(const OnnxName& x) const {
    Shape shape = node.outputs[0].shape();
    if (!shape.empty()) shape[0] = kRemainingLength;
    return onnx.reshape(x, shape);
  }
  [[noreturn]] void lacks_translation() const {
    fail("{} has no translation to ONNX", name_of(node.op));
  }
};

OnnxTensor as_planes(OnnxName name) { return {std::move(name), OnnxLayout::channels_first}; }

std::vector<OnnxGraph::Attribute> window_attributes(int64_t size, int64_t stride, int64_t padding) {
  using Integers = std::vector<int64_t>;
  return {{"kernel_shape", Integers(2, size)},
          {"strides", Integers(2, stride)},
          {"pads", Integers(4, padding)}};
}

// Each overload of `translate` appends the ONNX nodes for one operation, and returns its result.

OnnxTensor translate(const op::Conv& conv, const NodeTranslation& t) {
  const int64_t size = t.node.inputs[1].shape()[1];
  return as_planes(t.onnx.node("Conv", {t.planes(0), t.planes(1)},
                               window_attributes(size, conv.stride, conv.padding)));
}

OnnxTensor translate(const op::DepthwiseConv& /*conv*/, const NodeTranslation& t) {
  using enum op::DepthwiseConv::Input;
  const Extents filters(t.node.inputs[weight].type());
  std::vector<OnnxName> inputs{t.planes(x), t.planes(weight)};
  if (t.has(bias)) inputs.push_back(t.in(bias));
  auto attributes = window_attributes(filters.height, 1, filters.height / 2);
  attributes.push_back({"group", filters.count});
  return as_planes(t.onnx.node("Conv", inputs, attributes));
}

OnnxTensor translate(const op::FrozenNorm& norm, const NodeTranslation& t) {
  using enum op::FrozenNorm::Input;
  OnnxName y = t.onnx.node("BatchNormalization",
                           {t.planes(x), t.in(scale), t.in(shift), t.in(mean), t.in(variance)},
                           {{"epsilon", static_cast<float>(op::kNormEpsilon)}});
  if (t.has(residual)) y = t.onnx.node("Add", {y, t.planes(residual)});
  return as_planes(norm.relu ? t.onnx.node("Relu", {y}) : y);
}

OnnxTensor translate(const op::LayerNorm& norm, const NodeTranslation& t) {
  using enum op::LayerNorm::Input;
  t.onnx.require_opset(kLayerNormOpset);
  return {t.onnx.node("LayerNormalization", {t.in(x), t.in(scale), t.in(shift)},
                      {{"axis", int64_t{-1}}, {"epsilon", static_cast<float>(norm.epsilon)}})};
}

OnnxTensor translate(const op::MaxPool& pool, const NodeTranslation& t) {
  return as_planes(t.onnx.node("MaxPool", {t.planes(0)},
                               window_attributes(pool.size, pool.stride, pool.padding)));
}

OnnxTensor translate(const op::AveragePool& /*pool*/, const NodeTranslation& t) {
  return {t.onnx.node("Flatten", {t.onnx.node("GlobalAveragePool", {t.planes(0)})})};
}

OnnxTensor translate(const op::AveragePoolGrad& /*repeat*/, const NodeTranslation& t) {
  const Extents map(t.node.outputs[0].type());
  const OnnxName share = t.with_number("Div", t.in(0), static_cast<double>(map.pixels()));
  return {t.onnx.node("Expand", {t.onnx.reshape(share, {kSameLength, 1, 1, map.channels}),
                                 t.onnx.lengths({1, map.height, map.width, 1})})};
}

/// The nodes come in the order that PyTorch exports, which runtimes recognise and fuse.
OnnxName activated(const OnnxName& x, op::Linear::Activation activation, const NodeTranslation& t) {
  const auto times_x = [&](const OnnxName& factor) { return t.onnx.node("Mul", {x, factor}); };
  const auto half_of_x_times_one_plus = [&](const OnnxName& term) {
    return t.with_number("Mul", times_x(t.with_number("Add", term, 1)), 0.5);
  };
  switch (activation) {
    case op::Linear::gelu:
      return half_of_x_times_one_plus(
          t.onnx.node("Erf", {t.with_number("Div", x, std::numbers::sqrt2)}));
    case op::Linear::tanh_gelu: {
      const OnnxName cubic = t.with_number("Mul", times_x(times_x(x)), 0.044715);
      const OnnxName inner =
          t.with_number("Mul", t.onnx.node("Add", {x, cubic}), std::sqrt(2 / std::numbers::pi));
      return half_of_x_times_one_plus(t.onnx.node("Tanh", {inner}));
    }
    case op::Linear::quick_gelu:
      return times_x(t.onnx.node("Sigmoid", {t.with_number("Mul", x, 1.702)}));
    case op::Linear::silu: return times_x(t.onnx.node("Sigmoid", {x}));
    case op::Linear::identity: break;
  }
  return x;
}

/// Returns x * transpose(weight) + bias, with its channels last.
OnnxName linear_products(const NodeTranslation& t) {
  using enum op::Linear::Input;
  if (transposed_operand(t.node))
    return t.with_optional("Add", t.onnx.node("MatMul", {t.in(x), t.in(weight)}), bias);
  const int64_t patch = op::LinearSizes(describe(t.node)).patch;
  std::vector<OnnxName> inputs{t.planes(x), t.planes(weight)};
  if (t.has(bias)) inputs.push_back(t.in(bias));
  return t.onnx.transpose(t.onnx.node("Conv", inputs, window_attributes(patch, patch, 0)),
                          {0, 2, 3, 1});
}

OnnxTensor translate(const op::Linear& linear, const NodeTranslation& t) {
  OnnxName y = linear_products(t);
  if (linear.gated) {
    const int64_t half = t.node.outputs[0].type().columns();
    const OnnxName gate = activated(t.onnx.slice(y, -1, 0, half), linear.activation, t);
    y = t.onnx.node("Mul", {gate, t.onnx.slice(y, -1, half, half)});
  } else {
    y = activated(y, linear.activation, t);
  }
  y = t.with_optional("Mul", y, op::Linear::scale);
  return {t.with_optional("Add", y, op::Linear::residual)};
}

OnnxTensor translate(const op::SpliceTokens& splice, const NodeTranslation& t) {
  using enum op::SpliceTokens::Input;
  const op::SpliceSizes sizes(describe(t.node));
  OnnxGraph& onnx = t.onnx;
  OnnxName y = onnx.reshape(t.in(x), {kSameLength, sizes.given, sizes.channels});
  if (t.has(prefix)) {
    const OnnxName images = onnx.slice(onnx.node("Shape", {y}), 0, 0, 1);
    const OnnxName repeats =
        onnx.node("Concat", {images, onnx.lengths({1, 1})}, {{"axis", int64_t{0}}});
    const OnnxName rows = onnx.reshape(t.in(prefix), {1, sizes.prefix, sizes.channels});
    y = onnx.node("Concat", {onnx.node("Expand", {rows, repeats}), y}, {{"axis", int64_t{1}}});
  }
  if (sizes.taken < sizes.prefix + sizes.given) y = onnx.slice(y, 1, splice.first, sizes.taken);
  if (t.has(positions))
    y = onnx.node("Add", {y, onnx.reshape(t.in(positions), {sizes.taken, sizes.channels})});
  return {t.node.outputs[0].shape().size() == 3 ? y : t.shaped_as_output(y)};
}

/// Rotates the last tokens of the queries or keys x[images, heads, tokens, head width].
OnnxName rotated(const OnnxName& x, const op::AttentionSizes& sizes, const NodeTranslation& t) {
  OnnxGraph& onnx = t.onnx;
  const auto joined = [&](const OnnxName& a, const OnnxName& b, int64_t axis) {
    return onnx.node("Concat", {a, b}, {{"axis", axis}});
  };
  const auto product = [&](const OnnxName& channels, op::Attention::Input table) {
    return onnx.node("Mul", {channels, t.in(table)});
  };
  using enum op::Attention::Input;
  const int64_t unrotated = sizes.tokens - sizes.rotated;
  const int64_t half = sizes.head_width / 2;
  const OnnxName patches = onnx.slice(x, 2, unrotated, sizes.rotated);
  const OnnxName a = onnx.slice(patches, 3, 0, half);
  const OnnxName b = onnx.slice(patches, 3, half, half);
  const OnnxName new_a = onnx.node("Sub", {product(a, cosines), product(b, sines)});
  const OnnxName new_b = onnx.node("Add", {product(b, cosines), product(a, sines)});
  const OnnxName y = joined(new_a, new_b, 3);
  return unrotated == 0 ? y : joined(onnx.slice(x, 2, 0, unrotated), y, 2);
}

OnnxTensor translate(const op::Attention& attention, const NodeTranslation& t) {
  const op::AttentionSizes sizes(attention, describe(t.node));
  OnnxGraph& onnx = t.onnx;
  // Each of the three parts becomes [images, heads, tokens, head width].
  const auto part = [&](int64_t index, bool is_rotated) {
    const OnnxName channels =
        onnx.slice(t.in(op::Attention::qkv), 2, index * sizes.channels(), sizes.channels());
    const OnnxName heads = onnx.transpose(
        onnx.reshape(channels, {kSameLength, sizes.tokens, sizes.heads, sizes.head_width}),
        {0, 2, 1, 3});
    return is_rotated ? rotated(heads, sizes, t) : heads;
  };
  const OnnxName queries = part(0, sizes.rotated > 0);
  const OnnxName keys = part(1, sizes.rotated > 0);
  const OnnxName values = part(2, false);
  const OnnxName scores =
      t.with_number("Div", onnx.node("MatMul", {queries, onnx.transpose(keys, {0, 1, 3, 2})}),
                    std::sqrt(static_cast<double>(sizes.head_width)));
  const OnnxName weights = onnx.node("Softmax", {scores}, {{"axis", int64_t{-1}}});
  const OnnxName mixed = onnx.transpose(onnx.node("MatMul", {weights, values}), {0, 2, 1, 3});
  return {onnx.reshape(mixed, {kSameLength, sizes.tokens, sizes.channels()})};
}

/// Everything in an exported graph is fp32, so a cast can only change a shape.
OnnxTensor translate(const op::Cast& /*cast*/, const NodeTranslation& t) {
  return {t.shaped_as_output(t.in(0))};
}

OnnxTensor translate(const op::Unary& unary, const NodeTranslation& t) {
  if (unary.function == op::Unary::power) return {t.with_number("Pow", t.in(0), unary.a)};
  if (unary.function == op::Unary::at_least) return {t.with_number("Max", t.in(0), unary.a)};
  if (unary.function != op::Unary::affine) t.lacks_translation();
  const OnnxName scaled = unary.a == 1 ? t.in(0) : t.with_number("Mul", t.in(0), unary.a);
  return {unary.b == 0 ? scaled : t.with_number("Add", scaled, unary.b)};
}

OnnxTensor translate(const op::Binary& binary, const NodeTranslation& t) {
  // We repeat rows and columns, whereas ONNX lines the operands' axes up from the last one.
  const Shape result = t.node.outputs[0].shape();
  for (const Tensor operand : t.node.inputs) {
    const Shape shape = operand.shape();
    const auto repeats = [](int64_t length, int64_t to) { return length == 1 || length == to; };
    if (shape.size() > result.size() ||
        !std::equal(shape.rbegin(), shape.rend(), result.rbegin(), repeats))
      t.lacks_translation();
  }
  constexpr std::array kOperations{"Add", "Sub", "Mul"};
  return {t.onnx.node(kOperations.at(binary.function), {t.in(0), t.in(1)})};
}

OnnxTensor translate(const op::Reduce& reduce, const NodeTranslation& t) {
  Shape row_sums = t.node.inputs[0].shape();
  row_sums.back() = 1;
  if (reduce.function != op::Reduce::sum || t.node.outputs[0].shape() != row_sums)
    t.lacks_translation();
  return {t.onnx.node("ReduceSum", {t.in(0), t.onnx.lengths({-1})}, {{"keepdims", int64_t{1}}})};
}

OnnxTensor translate(const op::MatMul& product, const NodeTranslation& t) {
  const auto matrices = [&](size_t input, bool is_transposed) {
    const int64_t columns = t.node.inputs[input].type().columns();
    const OnnxName x =
        t.onnx.reshape(t.in(input), {product.batched ? kSameLength : 1, kRemainingLength, columns});
    return is_transposed ? t.onnx.transpose(x, {0, 2, 1}) : x;
  };
  return {t.shaped_as_output(
      t.onnx.node("MatMul", {matrices(0, product.transpose_a), matrices(1, product.transpose_b)}))};
}

/// Calls the overload for the node's operation, which must be one of the listed ones.
template <class First, class... Others>
OnnxTensor translate_one_of(const NodeTranslation& t) {
  if (const auto* operation = t.node.op.template as<First>()) return translate(*operation, t);
  if constexpr (sizeof...(Others) > 0) {
    return translate_one_of<Others...>(t);
  } else {
    t.lacks_translation();
  }
}

}  // namespace

OnnxTensor translate_to_onnx(OnnxGraph& onnx, OnnxValues& values, const Node& node) {
  return translate_one_of<op::Conv, op::DepthwiseConv, op::FrozenNorm, op::LayerNorm, op::MaxPool,
                          op::AveragePool, op::AveragePoolGrad, op::Linear, op::SpliceTokens,
                          op::Attention, op::Cast, op::Unary, op::Binary, op::Reduce, op::MatMul>(
      {.onnx = onnx, .values = values, .node = node});
}

bool needs_fixed_image_size(const Node& node) {
  return node.op.as<op::SpliceTokens>() != nullptr || node.op.as<op::Attention>() != nullptr ||
         node.op.as<op::AveragePoolGrad>() != nullptr || node.op.as<op::Cast>() != nullptr ||
         node.op.as<op::MatMul>() != nullptr;
}

Tensor transposed_operand(const Node& node) {
  const bool is_product =
      node.op.as<op::Linear>() != nullptr && op::LinearSizes(describe(node)).patch == 1;
  return is_product ? node.inputs[op::Linear::weight] : Tensor{};
}

}  // namespace passl
