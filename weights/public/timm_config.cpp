// Reads timm's config.json. It gives only the name of a model, so the tables here hold what timm's
// code says of each name and the tensors do not show.

#include <algorithm>
#include <array>

#include "weights/public/description.h"

namespace passl {
namespace {

/// A ViT's name is SIZE_patchP[_VARIANT][_PIXELS], as in vit_base_patch16_clip_224.
struct TimmViTSize {
  std::string_view name;
  int64_t depth;
  int64_t heads;
};

constexpr auto kTimmViTSizes = std::to_array<TimmViTSize>({
    {"vit_tiny", 12, 3},       {"vit_xsmall", 10, 4},   {"vit_wee", 14, 4},
    {"vit_little", 14, 5},     {"vit_small", 12, 6},    {"vit_small_plus", 12, 6},
    {"vit_medium", 12, 8},     {"vit_mediumd", 20, 8},  {"vit_betwixt", 12, 10},
    {"vit_base", 12, 12},      {"vit_large", 24, 16},   {"vit_huge", 32, 16},
    {"vit_huge_plus", 32, 20}, {"vit_giant", 40, 16},   {"vit_gigantic", 48, 16},
    {"vit_7b", 40, 32},        {"deit_tiny", 12, 3},    {"deit_small", 12, 6},
    {"deit_base", 12, 12},     {"deit3_small", 12, 6},  {"deit3_medium", 12, 8},
    {"deit3_base", 12, 12},    {"deit3_large", 24, 16}, {"deit3_huge", 32, 16},
});

constexpr auto kTimmViTVariants =
    std::to_array<std::string_view>({"", "_clip", "_clip_quickgelu", "_dinov2", "_reg4_dinov2",
                                     "_dinov3", "_dinov3_qkvb", "_gap", "_reg1_gap", "_reg4_gap"});

constexpr auto kTimmResNets =
    std::to_array<std::string_view>({"resnet18", "resnet34", "resnet50", "resnet101", "resnet152"});

constexpr auto kTimmConvNeXts = std::to_array<std::string_view>(
    {"convnext_atto", "convnext_femto", "convnext_pico", "convnext_nano", "convnext_tiny",
     "convnext_small", "convnext_base", "convnext_large", "convnext_xlarge", "convnext_xxlarge",
     "convnextv2_atto", "convnextv2_femto", "convnextv2_pico", "convnextv2_nano", "convnextv2_tiny",
     "convnextv2_small", "convnextv2_base", "convnextv2_large", "convnextv2_huge"});

/// Refuses every entry of model_args except those in `known`, which the caller reads or the tensors
/// show, and those that act only in training.
void refuse_other_arguments(const ConfigFile& arguments,
                            std::initializer_list<std::string_view> known) {
  constexpr auto kHarmless = std::to_array<std::string_view>(
      {"in_chans", "num_classes", "drop_path_rate", "drop_block_rate", "weight_init", "fix_init",
       "head_init_scale", "zero_init_last"});
  for (const std::string& key : arguments.keys()) {
    if (std::ranges::count(known, key) + std::ranges::count(kHarmless, key) == 0 &&
        !key.ends_with("drop_rate"))
      arguments.refuse(key, "that argument is not supported. Name another model");
  }
}

void describe_timm_resnet(const std::string& name, const ConfigFile& arguments,
                          ModelDescription& model) {
  refuse_other_arguments(arguments, {"global_pool"});
  arguments.expect("global_pool", "avg");
  model.naming = TensorNaming::timm_resnet;
  model.backbone = {{"name", name}, {"width", 64}, {"stem", "imagenet"}};
}

void describe_timm_convnext(const std::string& name, const ConfigFile& arguments,
                            ModelDescription& model) {
  refuse_other_arguments(arguments, {"depths", "dims", "patch_size", "conv_mlp", "ls_init_value",
                                     "use_grn", "norm_eps", "global_pool"});
  arguments.expect("global_pool", "avg");
  arguments.expect("patch_size", 4);  // timm changes its strides for any other
  model.naming = TensorNaming::timm_convnext;
  const bool is_xxlarge = name == "convnext_xxlarge";
  model.backbone = {{"name", is_xxlarge ? "convnext_xlarge" : name},
                    {"patch_size", 4},
                    {"norm_epsilon", arguments.number("norm_eps", is_xxlarge ? 1e-5 : 1e-6)}};
  // Our other names have the depths of timm's.
  if (is_xxlarge || arguments.has("depths"))
    model.backbone["depths"] = arguments.integers("depths", {3, 4, 30, 3});
}

/// Returns false if `name` is not that of a ViT which we can compute.
bool describe_timm_vit(const std::string& name, const ConfigFile& arguments,
                       ModelDescription& model) {
  constexpr std::string_view kPatch = "_patch";
  const size_t patch = name.find(kPatch);
  if (patch == std::string::npos) return false;
  const auto* size = std::ranges::find(kTimmViTSizes, name.substr(0, patch), &TimmViTSize::name);
  std::string variant = name.substr(std::min(name.find('_', patch + kPatch.size()), name.size()));
  if (const size_t last = variant.find_last_not_of("0123456789");
      last != std::string::npos && variant[last] == '_')
    variant.resize(last);
  if (size == kTimmViTSizes.end() || std::ranges::count(kTimmViTVariants, variant) == 0)
    return false;
  refuse_other_arguments(
      arguments,
      {"img_size", "patch_size", "embed_dim", "depth", "num_heads", "mlp_ratio", "qkv_bias",
       "init_values", "class_token", "reg_tokens", "num_reg_tokens", "no_embed_class", "pre_norm",
       "fc_norm", "use_fc_norm", "global_pool", "dynamic_img_size", "act_layer"});

  const bool is_clip = variant.starts_with("_clip");
  const bool is_dinov3 = variant.starts_with("_dinov3");
  const bool is_giant_dinov2 = size->name == "vit_giant" && variant.ends_with("_dinov2");
  int64_t heads = is_giant_dinov2 ? 24 : size->heads;
  if (size->name == "vit_base" && variant == "_gap") heads = 16;
  const std::string pool =
      arguments.text("global_pool", is_dinov3 || variant.ends_with("_gap") ? "avg" : "token");
  if (pool != "avg" && pool != "token")
    arguments.refuse("global_pool", "only token and avg are supported");

  model.naming = TensorNaming::timm_vit;
  model.backbone = {{"depth", arguments.integer("depth", size->depth)},
                    {"heads", arguments.integer("num_heads", heads)},
                    {"norm_epsilon", is_clip || is_dinov3 ? 1e-5 : 1e-6},
                    {"pool", pool == "avg" ? "mean" : "token"},
                    {"positions", is_dinov3 ? "rotary" : "learned"}};
  if (variant.ends_with("_quickgelu")) model.backbone["activation"] = "quick_gelu";
  if (const std::string activation = arguments.text("act_layer"); !activation.empty()) {
    if (activation != "gelu" && activation != "quick_gelu" && activation != "gelu_tanh")
      arguments.refuse("act_layer", "only gelu, gelu_tanh and quick_gelu are supported");
    model.backbone["activation"] = activation == "gelu_tanh" ? "tanh_gelu" : activation;
  }
  if (!is_dinov3) model.backbone["position_resize"] = "antialiased";
  const auto [height, width] = model.preprocessing.size;
  model.table_image_size = arguments.integers("img_size", {height, width});
  return true;
}

}  // namespace

ModelDescription describe_timm_model(const ConfigFile& config) {
  const std::string name = config.text("architecture");
  const ConfigFile arguments = config.section("model_args");
  ModelDescription model;
  // Early releases of timm wrote the preprocessing at the top level.
  const ConfigFile data = config.has("pretrained_cfg") ? config.section("pretrained_cfg") : config;
  model.preprocessing = read_timm_preprocessing(data, arguments);
  if (!data.has("input_size") || !data.has("mean") || !data.has("std"))
    model.assumptions.push_back(model.preprocessing.words());

  if (std::ranges::count(kTimmResNets, name) > 0) {
    describe_timm_resnet(name, arguments, model);
  } else if (std::ranges::count(kTimmConvNeXts, name) > 0) {
    describe_timm_convnext(name, arguments, model);
  } else if (!describe_timm_vit(name, arguments, model)) {
    config.refuse("architecture",
                  "that architecture is not supported. From timm, name a plain ResNet (resnet18 to "
                  "resnet152), ConvNeXt, ViT or DeiT, or the ViT of CLIP, DINOv2 or DINOv3");
  }
  return model;
}

}  // namespace passl
