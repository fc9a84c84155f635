#include "models/backbones/timm_vit.h"

#include <fmt/core.h>

// JSON cannot name a Python class. So the norm's epsilon and the kind of MLP come from one of
// timm's models that has them, and the arguments replace everything else about that model.
namespace passl {
namespace {

constexpr double kTimmUsualEpsilon = 1e-6;
constexpr double kTimmClipEpsilon = 1e-5;  // DINOv3 has it too

/// timm rounds width * ratio down, so an inexact ratio aims half a channel higher.
std::string timm_mlp_ratio(int64_t hidden, int64_t width) {
  const double margin = hidden % width == 0 ? 0 : 0.5;
  return fmt::format("{}", (static_cast<double>(hidden) + margin) / static_cast<double>(width));
}

std::string json_flag(bool value) { return value ? "true" : "false"; }

TimmModel timm_lacks(std::string_view what) {
  return {.obstacle = fmt::format("timm has no ViT with {}. ONNX takes any backbone", what)};
}

/// Completes `model` as timm's DINOv3, which is an instance of its class Eva.
TimmModel with_rotary_positions(const ViTConfig& config, TimmModel model) {
  const ViTActivation activation = config.block.activation;
  if (config.norm_epsilon != kTimmClipEpsilon)
    return timm_lacks(fmt::format("rotary positions and an epsilon of {}", config.norm_epsilon));
  if (activation != ViTActivation::gelu && activation != ViTActivation::swiglu)
    return timm_lacks("rotary positions and an approximate GELU");
  model.architecture = "vit_small_patch16_dinov3";
  model.arguments.insert(model.arguments.end(),
                         {{"mlp_ratio", timm_mlp_ratio(config.block.mlp_width, config.width)},
                          {"swiglu_mlp", json_flag(activation == ViTActivation::swiglu)},
                          {"num_reg_tokens", std::to_string(config.stem.registers)},
                          {"use_pre_transformer_norm", json_flag(config.stem.has_norm)},
                          {"use_fc_norm", json_flag(config.has_fc_norm)},
                          {"rope_temperature", fmt::format("{}", config.positions.rotary_base)}});
  return model;
}

/// Completes `model` as an instance of timm's class VisionTransformer.
TimmModel with_learned_positions(const ViTConfig& config, TimmModel model) {
  const ViTActivation activation = config.block.activation;
  const bool is_gated = activation == ViTActivation::swiglu;
  const double epsilon = config.norm_epsilon;
  if (epsilon == kTimmClipEpsilon && !is_gated) {
    model.architecture = "vit_base_patch16_clip_224";
  } else if (epsilon > kTimmUsualEpsilon) {
    return timm_lacks(fmt::format("this MLP and an epsilon of {}", epsilon));
  } else if (is_gated) {
    model.architecture = "vit_giant_patch14_dinov2";
  } else {
    const std::string name = vit_name(config.width);
    model.architecture = name + (name == "vit_huge" ? "_patch14_224" : "_patch16_224");
  }
  if (epsilon < kTimmUsualEpsilon) {
    model.caveat = fmt::format("timm's norms have an epsilon of {}, and this model's have {}",
                               kTimmUsualEpsilon, epsilon);
  }

  const Grid grid = config.positions.grid;
  const int64_t patch = config.stem.patch_size;
  model.arguments.insert(
      model.arguments.end(),
      {{"img_size", fmt::format("[{}, {}]", grid.rows * patch, grid.columns * patch)},
       {"mlp_ratio", timm_mlp_ratio(config.block.mlp_width * (is_gated ? 2 : 1), config.width)},
       {"reg_tokens", std::to_string(config.stem.registers)},
       {"no_embed_class", json_flag(!config.positions.cover_prefix)},
       {"pre_norm", json_flag(config.stem.has_norm)},
       {"fc_norm", json_flag(config.has_fc_norm)}});
  if (activation == ViTActivation::quick_gelu)
    model.arguments.emplace_back("act_layer", R"("quick_gelu")");
  if (activation == ViTActivation::tanh_gelu)
    model.arguments.emplace_back("act_layer", R"("gelu_tanh")");
  return model;
}

}  // namespace

TimmModel timm_vit(const ViTConfig& config) {
  if (config.stem.has_bias == config.stem.has_norm) {
    return timm_lacks(config.stem.has_bias ? "both pre_norm and patch_bias"
                                           : "neither pre_norm nor patch_bias");
  }
  TimmModel model{.classifier = "head",
                  .first_conv = "patch_embed.proj",
                  .arguments = {{"patch_size", std::to_string(config.stem.patch_size)},
                                {"embed_dim", std::to_string(config.width)},
                                {"depth", std::to_string(config.depth)},
                                {"num_heads", std::to_string(config.block.heads)},
                                {"qkv_bias", json_flag(config.block.has_qkv_bias)},
                                {"init_values", config.block.has_layer_scale ? "1e-05" : "null"},
                                {"class_token", json_flag(config.stem.has_class_token)},
                                {"global_pool",
                                 config.pooling == ViTPooling::token ? R"("token")" : R"("avg")"},
                                {"dynamic_img_size", "true"}}};
  return config.positions.are_rotary ? with_rotary_positions(config, std::move(model))
                                     : with_learned_positions(config, std::move(model));
}

}  // namespace passl
