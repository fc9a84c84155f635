#include "core/layer_ops.h"

#include "core/graph/extents.h"
#include "core/operations/depthwise.h"
#include "core/operations/layer_norm.h"
#include "core/operations/pooling.h"
#include "core/operations/tokens.h"
#include "core/ops.h"
#include "core/support/error.h"

namespace passl {
namespace {

/// Checks an operand's type, unless the operand is absent.
void check_if_present(Tensor operand, const TensorType& wanted, std::string_view what) {
  require(!operand || operand.type() == wanted, "{} is {}, but must be {}", what,
          to_string(operand.type()), to_string(wanted));
}

void check_scale_and_shift(Tensor x, Tensor scale, Tensor shift) {
  require(scale && shift, "a normalisation needs a scale and a shift");
  const TensorType vector{master_type(x.dtype()), {x.type().columns()}};
  check_if_present(scale, vector, "a normalisation's scale");
  check_if_present(shift, vector, "a normalisation's shift");
}

/// Returns the number of tokens in each image of [N, ..., C].
int64_t tokens_in_each(const TensorType& type) {
  require(type.shape.size() >= 2 && type.elements() > 0, "{} holds no tokens", to_string(type));
  return type.rows() / type.shape[0];
}

Tensor select_tokens(op::SelectTokens how, Tensor x, Tensor places, int64_t tokens) {
  const int64_t selected = places.type().columns();
  check_if_present(places, {master_type(x.dtype()), {x.shape()[0], selected}},
                   "the places of tokens");
  const int64_t given = tokens_in_each(x.type());
  require(how.scatters ? selected == given && selected <= tokens : selected <= given,
          "{} places do not fit {}", selected, to_string(x.type()));
  return x.graph->add(how, {x, places},
                      {{x.dtype(), {x.shape()[0], tokens, x.type().columns()}}})[0];
}

}  // namespace

Tensor fused_linear(Tensor x, const LinearLayer& layer) {
  const DType master = master_type(x.dtype());
  const Shape weight = layer.weight.shape();
  Shape shape = x.shape();
  const bool cuts_patches = weight.size() == 4 && shape.size() == 4 && weight[1] == weight[2];
  require((weight.size() == 2 || cuts_patches) && shape.size() >= 2 &&
              weight.back() == shape.back() && layer.weight.dtype() == master &&
              (!layer.gated || weight[0] % 2 == 0),
          "linear layer: {} does not fit {}", to_string(layer.weight.type()), to_string(x.type()));
  if (cuts_patches) {
    shape[1] /= weight[1];
    shape[2] /= weight[2];
    require(shape[1] > 0 && shape[2] > 0, "a patch of {} pixels does not fit in {}", weight[1],
            to_string(x.type()));
  }
  shape.back() = layer.gated ? weight[0] / 2 : weight[0];
  const TensorType result{x.dtype(), shape};
  check_if_present(layer.bias, {master, {weight[0]}}, "a linear layer's bias");
  check_if_present(layer.scale, {master, {shape.back()}}, "a linear layer's scale");
  check_if_present(layer.residual, result, "a linear layer's residual");
  check_if_present(layer.kept, {master, {shape[0], 1}}, "a linear layer's factor for each image");
  const op::Linear linear{.activation = layer.activation, .gated = layer.gated};
  return x.graph
      ->add(linear, {x, layer.weight, layer.bias, layer.scale, layer.residual, layer.kept},
            {result, {}})
      .front();
}

Tensor layer_norm(Tensor x, Tensor scale, Tensor shift, double epsilon) {
  check_scale_and_shift(x, scale, shift);
  return x.graph->add(op::LayerNorm{.epsilon = epsilon}, {x, scale, shift}, {x.type()}).front();
}

Tensor depthwise_conv(Tensor x, Tensor weight, Tensor bias) {
  require(x.shape().size() == 4 && weight.shape().size() == 4 && weight.shape()[1] % 2 == 1,
          "a depthwise convolution needs images and filters of an odd size, not {} and {}",
          to_string(x.type()), to_string(weight.type()));
  const DType master = master_type(x.dtype());
  const int64_t channels = x.type().columns();
  const int64_t side = weight.shape()[1];
  check_if_present(weight, {master, {channels, side, side, 1}}, "a depthwise convolution's weight");
  check_if_present(bias, {master, {channels}}, "a depthwise convolution's bias");
  return x.graph->add(op::DepthwiseConv{}, {x, weight, bias}, {x.type()}).front();
}

Tensor global_response_norm(Tensor x, Tensor scale, Tensor shift, double epsilon) {
  check_scale_and_shift(x, scale, shift);
  const Extents in(x.type());
  const auto pixels = static_cast<double>(in.pixels());
  const Tensor wide = cast(x, master_type(x.dtype()));
  // These are [N, C]. The floor keeps the root's gradient finite for a channel of zeros.
  const Tensor lengths = pow(at_least(average_pool(wide * wide) * pixels, 1e-30), 0.5);
  const Tensor mean = affine(row_sums(lengths), 1 / static_cast<double>(in.channels), epsilon);
  const Tensor factors = lengths * pow(mean, -1) * scale + 1.0;
  // The gradient of pooling repeats an image's row for each of its pixels, divided by their number.
  const Tensor repeated =
      x.graph->add(op::AveragePoolGrad{}, {factors * pixels}, {wide.type()}).front();
  return cast(wide * repeated + shift, x.dtype());
}

Tensor attention(Tensor qkv, int64_t heads, Tensor cosines, Tensor sines) {
  Shape shape = qkv.shape();
  require(shape.size() == 3 && heads >= 1 && shape[2] % (3 * heads) == 0,
          "{} is not the queries, keys and values of {} heads", to_string(qkv.type()), heads);
  shape[2] /= 3;
  if (cosines || sines) {
    const int64_t head_width = shape[2] / heads;
    const TensorType table{master_type(qkv.dtype()), {cosines.type().rows(), head_width / 2}};
    require(head_width % 2 == 0 && cosines.type() == table && sines.type() == table &&
                table.rows() <= shape[1],
            "the rotations {} and {} do not fit {} tokens with heads of {} channels",
            to_string(cosines.type()), to_string(sines.type()), shape[1], head_width);
  }
  return qkv.graph
      ->add(op::Attention{.heads = heads}, {qkv, cosines, sines}, {{qkv.dtype(), shape}, {}})
      .front();
}

Tensor join_tokens(Tensor x, Tensor prefix, Tensor positions) {
  const int64_t channels = x.type().columns();
  const int64_t tokens = tokens_in_each(x.type()) + (prefix ? prefix.type().rows() : 0);
  for (const Tensor table : {prefix, positions}) {
    require(
        !table || (table.dtype() == master_type(x.dtype()) && table.type().columns() == channels),
        "the tokens {} do not fit {}", to_string(table.type()), to_string(x.type()));
  }
  require(!positions || positions.type().rows() == tokens, "the positions {} do not fit {} tokens",
          to_string(positions.type()), tokens);
  const TensorType result{x.dtype(), {x.shape()[0], tokens, channels}};
  return x.graph->add(op::SpliceTokens{}, {x, prefix, positions}, {result}).front();
}

Tensor slice_tokens(Tensor x, int64_t first, const Shape& shape) {
  const TensorType result{x.dtype(), shape};
  require(first >= 0 && first + tokens_in_each(result) <= tokens_in_each(x.type()) &&
              shape[0] == x.shape()[0] && result.columns() == x.type().columns(),
          "{} has no slice {} from token {}", to_string(x.type()), to_string(result), first);
  return x.graph->add(op::SpliceTokens{.first = first}, {x, {}, {}}, {result}).front();
}

Tensor gather_tokens(Tensor x, Tensor places) {
  return select_tokens({}, x, places, places.type().columns());
}

Tensor scatter_tokens(Tensor x, Tensor places, int64_t tokens) {
  return select_tokens({.scatters = true}, x, places, tokens);
}

}  // namespace passl
