// Reads transformers' config.json. A key that is left out has the default of its configuration
// class, and keys that the class does not know have no effect, as in transformers.

#include <algorithm>
#include <array>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "weights/public/description.h"

namespace passl {
namespace {

/// The defaults that differ between the configuration classes of the ViTs.
struct ViTDefaults {
  int64_t width = 768;
  int64_t heads = 12;
  int64_t patch_size = 16;
  double norm_epsilon = 1e-6;
  const char* activation = "gelu";
};

int64_t read_square_patch(const ConfigFile& config, int64_t fallback) {
  const std::vector<int64_t> patch = config.integers("patch_size", {fallback, fallback});
  if (patch[0] != patch[1]) config.refuse("patch_size", "only square patches are supported");
  return patch[0];
}

std::string read_hidden_act(const ConfigFile& config, const char* fallback) {
  std::string name = config.text("hidden_act", fallback);
  if (name == "gelu" || name == "quick_gelu") return name;
  if (name == "gelu_pytorch_tanh" || name == "gelu_new") return "tanh_gelu";
  config.refuse("hidden_act",
                "only gelu, gelu_new, gelu_pytorch_tanh and quick_gelu are supported");
}

/// Reads the keys that all the ViTs share. `swiglu_key` is the flag, if the class has one, that
/// gives the MLP a gate.
void read_vit_keys(const ConfigFile& config, const ViTDefaults& defaults, ModelDescription& model,
                   const std::string& swiglu_key = "") {
  const bool is_gated = !swiglu_key.empty() && config.flag(swiglu_key, false);
  const std::string activation = is_gated ? "swiglu" : read_hidden_act(config, defaults.activation);
  model.backbone = {{"width", config.integer("hidden_size", defaults.width)},
                    {"depth", config.integer("num_hidden_layers", 12)},
                    {"heads", config.integer("num_attention_heads", defaults.heads)},
                    {"patch_size", read_square_patch(config, defaults.patch_size)},
                    {"norm_epsilon", config.number("layer_norm_eps", defaults.norm_epsilon)},
                    {"activation", activation},
                    {"class_token", true},
                    {"pool", "token"},
                    {"fc_norm", false}};
  model.table_image_size = config.integers("image_size", {224, 224});
}

void describe_plain_vit(const ConfigFile& config, ModelDescription& model) {
  read_vit_keys(config, {.norm_epsilon = 1e-12}, model);
  model.backbone.update({{"qkv_bias", config.flag("qkv_bias", true)},
                         {"layer_scale", false},
                         {"registers", 0},
                         {"position_resize", "bicubic"}});
}

void describe_dinov2(const ConfigFile& config, ModelDescription& model) {
  const bool has_registers = config.text("model_type") == "dinov2_with_registers";
  read_vit_keys(config, {.patch_size = has_registers ? 16 : 14}, model, "use_swiglu_ffn");
  model.backbone.update(
      {{"qkv_bias", config.flag("qkv_bias", true)},
       {"layer_scale", true},
       {"registers", has_registers ? config.integer("num_register_tokens", 4) : 0},
       {"position_resize", has_registers ? "antialiased" : "bicubic"}});
}

void describe_dinov3(const ConfigFile& config, ModelDescription& model) {
  read_vit_keys(config, {.width = 384, .heads = 6, .norm_epsilon = 1e-5}, model, "use_gated_mlp");
  if (config.flag("use_gated_mlp", false) && config.text("hidden_act", "gelu") != "silu")
    config.refuse("hidden_act", "only silu is supported with use_gated_mlp. Name another model");
  const bool has_bias = config.flag("query_bias", true);
  if (config.flag("value_bias", true) != has_bias)
    config.refuse("value_bias", "it must equal query_bias. Name another model");
  config.expect("key_bias", false);
  config.expect("proj_bias", true);
  config.expect("mlp_bias", true);
  const ConfigFile rope =
      config.has("rope_parameters") ? config.section("rope_parameters") : config;
  rope.expect("rope_type", "default");
  model.backbone.update(
      {{"qkv_bias", has_bias},
       {"layer_scale", true},
       {"registers", config.integer("num_register_tokens", 0)},
       {"positions", "rotary"},
       {"rotary_base", config.number("rope_theta", rope.number("rope_theta", 100))}});
}

void describe_clip(const ConfigFile& config, ModelDescription& model) {
  // In older files, vision_config_dict takes the place of vision_config.
  const ConfigFile tower =
      config.text("model_type") != "clip"
          ? config
          : config.section(config.has("vision_config_dict") ? "vision_config_dict"
                                                            : "vision_config");
  read_vit_keys(tower, {.patch_size = 32, .norm_epsilon = 1e-5, .activation = "quick_gelu"}, model);
  model.backbone.update({{"qkv_bias", true},
                         {"pre_norm", true},
                         {"patch_bias", false},
                         {"position_resize", "bicubic"}});
}

void describe_resnet(const ConfigFile& config, ModelDescription& model) {
  config.expect("hidden_act", "relu");
  config.expect("downsample_in_first_stage", false);
  const bool is_basic = config.text("layer_type") == "basic";
  if (!is_basic) {
    config.expect("layer_type", "bottleneck");
    config.expect("downsample_in_bottleneck", false);
  }
  using Stages = std::vector<int64_t>;
  const Stages depths = config.integers("depths", {3, 4, 6, 3});
  const bool is_usual = depths == Stages{3, 4, 6, 3} ||
                        (is_basic ? depths == Stages{2, 2, 2, 2}
                                  : depths == Stages{3, 4, 23, 3} || depths == Stages{3, 8, 36, 3});
  if (!is_usual) config.refuse("depths", "only ResNet-18, 34, 50, 101 and 152 are supported");
  const int64_t width = config.integer("embedding_size", 64);
  const int64_t first = is_basic ? width : 4 * width;
  const Stages widths{first, 2 * first, 4 * first, 8 * first};
  if (config.integers("hidden_sizes", {256, 512, 1024, 2048}) != widths) {
    config.refuse("hidden_sizes", fmt::format("only {} is supported with this embedding_size",
                                              nlohmann::json(widths).dump()));
  }
  const int64_t blocks = depths[0] + depths[1] + depths[2] + depths[3];
  model.backbone = {{"name", fmt::format("resnet{}", blocks * (is_basic ? 2 : 3) + 2)},
                    {"width", width},
                    {"stem", "imagenet"}};
}

void describe_convnext(const ConfigFile& config, ModelDescription& model) {
  config.expect("hidden_act", "gelu");
  config.expect("num_stages", 4);
  // Except in DINOv3's class, layer_norm_eps applies to the last norm alone.
  const bool is_dinov3 = model.naming == TensorNaming::dinov3_convnext;
  const double epsilon = config.number("layer_norm_eps", is_dinov3 ? 1e-6 : 1e-12);
  model.backbone = {{"depths", config.integers("depths", {3, 3, 9, 3})},
                    {"widths", config.integers("hidden_sizes", {96, 192, 384, 768})},
                    {"norm_epsilon", is_dinov3 ? epsilon : 1e-6},
                    {"head_norm_epsilon", epsilon}};
}

struct TransformersType {
  std::string_view name;  // the config's model_type
  TensorNaming naming;
  void (*describe)(const ConfigFile& config, ModelDescription& model);
  std::string_view processor;  // the class of its image processor
  /// Whether its published models use ImageNet's evaluation, and not that processor's defaults.
  bool is_imagenet;
};

constexpr auto kTransformersTypes = std::to_array<TransformersType>({
    {"resnet", TensorNaming::transformers_resnet, describe_resnet, "ConvNext", true},
    {"vit", TensorNaming::transformers_vit, describe_plain_vit, "ViT", false},
    {"vit_mae", TensorNaming::transformers_vit, describe_plain_vit, "ViT", true},
    {"dinov2", TensorNaming::transformers_vit, describe_dinov2, "Bit", true},
    {"dinov2_with_registers", TensorNaming::transformers_vit, describe_dinov2, "Bit", true},
    {"dinov3_vit", TensorNaming::dinov3_vit, describe_dinov3, "DINOv3ViT", false},
    {"clip", TensorNaming::clip, describe_clip, "CLIP", false},
    {"clip_vision_model", TensorNaming::clip, describe_clip, "CLIP", false},
    {"convnext", TensorNaming::transformers_convnext, describe_convnext, "ConvNext", true},
    {"convnextv2", TensorNaming::transformers_convnext, describe_convnext, "ConvNext", true},
    {"dinov3_convnext", TensorNaming::dinov3_convnext, describe_convnext, "DINOv3ViT", false},
});

void read_processor_beside(const ConfigFile& config, const TransformersType& type,
                           ModelDescription& model) {
  const std::filesystem::path folder = config.path().parent_path();
  // A processor for both images and text keeps the images' settings in a section of its own file.
  if (const auto both = folder / "processor_config.json"; is_there(both)) {
    if (const ConfigFile file(both); file.has("image_processor")) {
      model.preprocessing = read_image_processor(file.section("image_processor"), type.processor);
      return;
    }
  }
  if (const auto own = folder / "preprocessor_config.json"; is_there(own)) {
    model.preprocessing = read_image_processor(ConfigFile(own), type.processor);
    return;
  }
  if (!type.is_imagenet) model.preprocessing = image_processor_defaults(type.processor);
  // DINOv2's image_size is that of its table of positions, and its published models run at 224 px.
  if (!model.table_image_size.empty() && !type.name.starts_with("dinov2"))
    model.preprocessing.set_image_size(std::max<int64_t>(model.table_image_size[0], 1));
  model.assumptions.push_back(model.preprocessing.words() +
                              ", since there is no preprocessor_config.json");
}

}  // namespace

ModelDescription describe_transformers_model(const ConfigFile& config) {
  const auto* type =
      std::ranges::find(kTransformersTypes, config.text("model_type"), &TransformersType::name);
  if (type == kTransformersTypes.end()) {
    config.refuse("model_type",
                  "that architecture is not supported. From transformers, name one of " +
                      join(names_in(kTransformersTypes)));
  }
  if (config.has("auto_map")) config.refuse("auto_map", "a model's own code is never run");
  if (config.has("quantization_config"))
    config.refuse("quantization_config", "quantised weights are not supported");
  config.expect("pruned_heads", nlohmann::json::object());

  ModelDescription model{.naming = type->naming};
  type->describe(config, model);
  read_processor_beside(config, *type, model);
  return model;
}

}  // namespace passl
