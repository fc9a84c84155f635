// The standard sizes of Vision Transformers, and the reading of their recipe keys.

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "models/backbones/vit.h"

namespace passl {
namespace {

struct ViTSize {
  std::string_view name;
  int64_t width;
  int64_t depth;
  int64_t heads;
};

constexpr auto kViTSizes = std::to_array<ViTSize>({
    {.name = "vit_tiny", .width = 192, .depth = 12, .heads = 3},
    {.name = "vit_small", .width = 384, .depth = 12, .heads = 6},
    {.name = "vit_base", .width = 768, .depth = 12, .heads = 12},
    {.name = "vit_large", .width = 1024, .depth = 24, .heads = 16},
    {.name = "vit_huge", .width = 1280, .depth = 32, .heads = 16},
});

constexpr int64_t kViTMlpRatio = 4;

/// `frozen_blocks: auto` leaves this many blocks to train.
constexpr int64_t kFewBlocks = 2;

Default<int64_t> default_patch_size(const InputFormat& input) {
  if (!input.is_small()) return {16, "the usual one"};
  return {std::min(input.height, input.width) > kSmallImage / 2 ? 8 : 4,
          "small images need small patches"};
}

ViTTraining read_vit_training(Options& options, const ViTConfig& config) {
  const Default<int64_t> most{std::max<int64_t>(config.depth - kFewBlocks, 0),
                              fmt::format("only the last {} blocks learn", kFewBlocks)};
  ViTTraining training{
      .init = options.pick("init", {"normal", "xavier", "split_xavier"}, ViTInit::normal),
      .drop_path = options.number("drop_path", {0, 0.9}, {0}),
      .frozen_blocks =
          options.integer("frozen_blocks", {-1, 256},
                          options.is_auto("frozen_blocks") ? most : Default<int64_t>{-1}),
      .has_frozen_patches = options.flag("frozen_patches", {false})};
  if (config.positions.are_rotary) {
    options.unused("position_table", "the positions are rotary");
    return training;
  }
  training.position_table =
      options.pick("position_table", {"learned", "mae", "moco_v3"}, PositionTable::learned);
  if (training.position_table != PositionTable::learned && config.width % 4 != 0)
    options.refuse("position_table", "that needs a backbone.width that is a multiple of 4");
  return training;
}

ViTBlock read_vit_block(Options& options, int64_t width, int64_t usual_heads) {
  const ViTBlock block{
      .heads = options.integer("heads", {1, 1024}, {usual_heads}),
      .mlp_width = options.integer("mlp_width", {1, 1 << 17}, {kViTMlpRatio * width}),
      .activation = options.pick("activation", {"gelu", "quick_gelu", "swiglu", "tanh_gelu"},
                                 ViTActivation::gelu),
      .has_qkv_bias = options.flag("qkv_bias", {true}),
      .has_layer_scale = options.flag("layer_scale", {false})};
  if (width % block.heads != 0)
    options.refuse("heads", fmt::format("it must divide the width, which is {}", width));
  return block;
}

Grid read_position_grid(Options& options, Grid fitted) {
  const std::vector<double> sides =
      options.numbers("position_grid", 2, {1, 4096},
                      {{static_cast<double>(std::max<int64_t>(fitted.rows, 1)),
                        static_cast<double>(std::max<int64_t>(fitted.columns, 1))},
                       "as many patches as an image has"});
  if (std::ranges::any_of(sides, [](double side) { return side != std::floor(side); }))
    options.refuse("position_grid", "it must be a whole number, or [rows, columns]");
  return {.rows = static_cast<int64_t>(sides[0]), .columns = static_cast<int64_t>(sides[1])};
}

ViTPositions read_vit_positions(Options& options, int64_t head_width, Grid fitted) {
  if (options.choice("positions", {"learned", "rotary"}, {"learned"}) == "learned") {
    options.unused("rotary_base", "the positions are learned");
    return {.grid = read_position_grid(options, fitted),
            .cover_prefix = options.flag("prefix_positions", {true}),
            .resize = options.pick("position_resize", {"antialiased", "bicubic", "offset"},
                                   PositionResize::antialiased)};
  }
  if (head_width % 4 != 0) {
    options.refuse("positions",
                   fmt::format("that needs heads whose width is a multiple of 4, not {}. Change "
                               "backbone.heads or backbone.width",
                               head_width));
  }
  for (const char* key : {"position_grid", "prefix_positions", "position_resize"})
    options.unused(key, "the positions are rotary");
  return {.are_rotary = true, .rotary_base = options.number("rotary_base", kPositive, {100})};
}

std::shared_ptr<const Architecture> read_vit(const std::string& name, Options& options,
                                             const InputFormat& input) {
  const ViTSize& size = *std::ranges::find(kViTSizes, name, &ViTSize::name);
  ViTConfig config{
      .width = options.integer("width", {1, 1 << 14}, {size.width}),
      .depth = options.integer("depth", {1, 256}, {size.depth}),
      .stem = {.patch_size = options.integer("patch_size", {1, 256}, default_patch_size(input)),
               .has_bias = options.flag("patch_bias", {true}),
               .has_class_token = options.flag("class_token", {true}),
               .registers = options.integer("registers", {0, 256}, {0}),
               .has_norm = options.flag("pre_norm", {false})}};
  config.block = read_vit_block(options, config.width, size.heads);
  config.positions =
      read_vit_positions(options, config.width / config.block.heads, patch_grid(config, input));
  config.norm_epsilon = options.number("norm_epsilon", {0, 1, true}, {1e-6});
  config.pooling = options.pick("pool", {"token", "mean"}, ViTPooling::token);
  if (config.pooling == ViTPooling::token && !config.stem.has_class_token)
    options.refuse("pool", "backbone.class_token is false. Use mean");
  config.has_fc_norm = options.flag("fc_norm", {false});
  config.training = read_vit_training(options, config);
  options.unused("stem", "only a ResNet has a choice of stems");
  return make_vit_architecture(config);
}

}  // namespace

std::string vit_name(int64_t width) {
  const auto distance = [=](const ViTSize& size) { return std::abs(size.width - width); };
  return std::string(std::ranges::min(kViTSizes, {}, distance).name);
}

ArchitectureFamily vit_family() {
  ArchitectureFamily family{
      .names = {},
      .structural_keys = {"width",           "depth",        "patch_size",    "patch_bias",
                          "class_token",     "registers",    "pre_norm",      "heads",
                          "mlp_width",       "activation",   "qkv_bias",      "layer_scale",
                          "positions",       "rotary_base",  "position_grid", "prefix_positions",
                          "position_resize", "norm_epsilon", "pool",          "fc_norm"},
      .read = read_vit};
  for (const ViTSize& size : kViTSizes) family.names.emplace_back(size.name);
  return family;
}

}  // namespace passl
