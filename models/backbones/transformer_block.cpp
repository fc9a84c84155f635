#include "models/backbones/transformer_block.h"

#include <fmt/core.h>

#include "core/layer_ops.h"
#include "core/ops.h"

namespace passl {
namespace {

constexpr double kViTLayerScaleStart = 1e-5;

op::Linear::Activation activation_of(ViTActivation activation) {
  switch (activation) {
    case ViTActivation::quick_gelu: return op::Linear::quick_gelu;
    case ViTActivation::swiglu: return op::Linear::silu;
    case ViTActivation::tanh_gelu: return op::Linear::tanh_gelu;
    case ViTActivation::gelu: break;
  }
  return op::Linear::gelu;
}

/// Returns the bias of the queries, keys and values, [3 * width]. With rotary positions the keys
/// have none, and timm stores the other two apart.
Tensor qkv_bias(const Scope& attn, int64_t width, bool is_rotary) {
  if (!is_rotary) return (attn / "qkv").parameter("bias", VariableKind::bias, {3 * width}, {});

  const auto part = [&](std::string_view name) {
    return reshape(attn.parameter(name, VariableKind::bias, {width}, {}), {1, 1, width});
  };
  const Tensor of_queries = part("q_bias");
  const Tensor of_values = part("v_bias");
  const Tensor of_keys_and_values = join_tokens(of_values, zero_tokens(attn.trace(), 1, width), {});
  return reshape(join_tokens(of_keys_and_values, of_queries, {}), {3 * width});
}

}  // namespace

Tensor zero_tokens(Trace& trace, int64_t rows, int64_t width) {
  return trace.graph.constant({trace.master, {1, rows, width}}, std::vector<double>(rows * width));
}

Tensor TransformerBlock::attend(const Scope& block, Tensor x) const {
  const int64_t width = x.type().columns();
  const Scope attn = block / "attn";
  const Tensor normalized = layer_norm(block / "norm1", x, norm_epsilon);
  const Init start =
      weight_init(linear_init(), width, init == ViTInit::split_xavier ? width : 3 * width);
  const Tensor weight =
      (attn / "qkv").parameter("weight", VariableKind::linear_weight, {3 * width, width}, start);
  const Tensor bias =
      sizes.has_qkv_bias ? qkv_bias(attn, width, static_cast<bool>(cosines)) : Tensor{};
  return attention(fused_linear(normalized, {.weight = weight, .bias = bias}), sizes.heads, cosines,
                   sines);
}

Tensor TransformerBlock::finish(const Scope& block, Tensor x, Tensor attended,
                                const Kept& kept) const {
  const int64_t width = x.type().columns();
  // timm names a branch's LayerScale differently in its models with rotary positions.
  const auto scale_of = [&](int branch) {
    if (!sizes.has_layer_scale) return Tensor{};
    const std::string name =
        cosines ? fmt::format("gamma_{}", branch) : fmt::format("ls{}.gamma", branch);
    return block.parameter(name, VariableKind::norm_scale, {width},
                           {Init::constant, kViTLayerScaleStart});
  };
  x = dense(block / "attn" / "proj", attended,
            {.outputs = width,
             .scale = scale_of(1),
             .residual = x,
             .kept = kept.attention,
             .init = linear_init()});
  const Tensor hidden = dense(block / "mlp" / "fc1", layer_norm(block / "norm2", x, norm_epsilon),
                              {.outputs = sizes.mlp_width,
                               .activation = activation_of(sizes.activation),
                               .is_gated = sizes.activation == ViTActivation::swiglu,
                               .init = linear_init()});
  return dense(block / "mlp" / "fc2", hidden,
               {.outputs = width,
                .scale = scale_of(2),
                .residual = x,
                .kept = kept.mlp,
                .init = linear_init()});
}

}  // namespace passl
