#include "models/backbones/vit.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "core/layer_ops.h"
#include "core/operations/matrices.h"
#include "core/ops.h"
#include "core/support/error.h"
#include "models/backbones/timm_vit.h"
#include "models/layers.h"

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
constexpr double kViTLayerScaleStart = 1e-5;

/// The rows of `pos_embed` that precede those of the patches.
int64_t prefix_rows(const ViTConfig& config) {
  return config.positions.cover_prefix ? config.stem.prefix() : 0;
}

op::Linear::Activation activation_of(ViTActivation activation) {
  switch (activation) {
    case ViTActivation::quick_gelu: return op::Linear::quick_gelu;
    case ViTActivation::swiglu: return op::Linear::silu;
    case ViTActivation::tanh_gelu: return op::Linear::tanh_gelu;
    case ViTActivation::gelu: break;
  }
  return op::Linear::gelu;
}

/// Resizes `table`, [1, from.cells(), width], to [1, to.cells(), width], one axis after the other.
Tensor resize_grid(Tensor table, Grid from, Grid to, PositionResize rule) {
  Graph& graph = *table.graph;
  const int64_t width = table.type().columns();
  const Tensor vertical = graph.constant({table.dtype(), {to.rows, from.rows}},
                                         resize_weights(from.rows, to.rows, rule));
  const std::vector<double> once = resize_weights(from.columns, to.columns, rule);
  std::vector<double> for_each_row;
  for (int64_t row = 0; row < to.rows; ++row)
    for_each_row.insert(for_each_row.end(), once.begin(), once.end());
  const Tensor horizontal =
      graph.constant({table.dtype(), {to.rows, to.columns, from.columns}}, std::move(for_each_row));

  Tensor x = matmul(vertical, reshape(table, {from.rows, from.columns * width}));
  x = matmul(horizontal, reshape(x, {to.rows, from.columns, width}), {.batched = true});
  return reshape(x, {1, to.cells(), width});
}

/// The cosines and sines of rotary positions, each [patches, head width / 2]. Both are absent if
/// the positions are learned.
struct Rotations {
  Tensor cosines{};
  Tensor sines{};
};

class ViT final : public Architecture {
 public:
  explicit ViT(const ViTConfig& config) : config_(config) {}

  Features forward(const Scope& scope, Blocks& blocks, Tensor images) const override {
    blocks.begin("patch_embed");
    const Tensor patches = dense(scope / "patch_embed" / "proj", images,
                                 {.outputs = config_.width,
                                  .patch = config_.stem.patch_size,
                                  .with_bias = config_.stem.has_bias});
    const Shape map_shape = patches.shape();  // [images, rows, columns, width]
    const Grid grid{.rows = map_shape[1], .columns = map_shape[2]};
    const Tensor prefix = prefix_tokens(scope);
    Tensor x = join_tokens(patches, prefix, positions(scope, grid));  // [images, tokens, width]
    if (config_.stem.has_norm) x = norm(scope / "norm_pre", x);

    const Rotations rotations = rotations_for(scope.trace(), grid);
    const Shape one_token{map_shape[0], config_.width};
    Tensor class_token;
    for (int64_t index = 0; index < config_.depth; ++index) {
      blocks.begin(fmt::format("blocks.{}", index));
      const Scope block = scope / "blocks" / index;
      const Tensor attended = attend(block, x, rotations);
      // Tokens do not meet after the last attention, so the class token goes on alone. If nothing
      // reads the map, the rest of that block is then never computed for the patches.
      if (index + 1 == config_.depth && config_.pooling == ViTPooling::token) {
        class_token = finish_block(block, slice_tokens(x, 0, one_token),
                                   slice_tokens(attended, 0, one_token));
      }
      x = finish_block(block, x, attended);
      // A ViT has no stages of its own, so each quarter of its blocks counts as one.
      if (4 * (index + 1) / config_.depth > 4 * index / config_.depth)
        blocks.add_stage(slice_tokens(x, config_.stem.prefix(), map_shape));
    }
    blocks.end();

    const auto before_pooling = [&](Tensor tokens) {
      return config_.has_fc_norm ? tokens : norm(scope / "norm", tokens);
    };
    const Tensor map = before_pooling(slice_tokens(x, config_.stem.prefix(), map_shape));
    const Tensor pooled =
        class_token ? before_pooling(cast(class_token, scope.trace().master)) : average_pool(map);
    return {.map = map, .pooled = config_.has_fc_norm ? norm(scope / "fc_norm", pooled) : pooled};
  }

  bool can_be_trained() const override { return false; }

  ImageSizes image_sizes() const override {
    return {.smallest = config_.stem.patch_size, .multiple = config_.stem.patch_size};
  }

  // A convolutional network's maps shrink, but every block here works on all of the tokens.
  int64_t relative_work() const override { return 4; }

  TimmModel timm_model() const override { return timm_vit(config_); }

  const ViTConfig& config() const { return config_; }

 private:
  Tensor norm(const Scope& scope, Tensor x) const {
    return layer_norm(scope, x, config_.norm_epsilon);
  }

  Tensor embedding(const Scope& scope, std::string_view name, int64_t rows) const {
    return scope.parameter(name, VariableKind::embedding, {1, rows, config_.width},
                           {Init::normal, kDenseDeviation});
  }

  Tensor zero_rows(Trace& trace, int64_t rows) const {
    return trace.graph.constant({trace.master, {1, rows, config_.width}},
                                std::vector<double>(rows * config_.width));
  }

  /// Returns the class token and the registers, [1, prefix, width], or nothing if there are none.
  Tensor prefix_tokens(const Scope& scope) const {
    const ViTStem& stem = config_.stem;
    const Tensor token = stem.has_class_token ? embedding(scope, "cls_token", 1) : Tensor{};
    if (stem.registers == 0) return token;
    const Tensor registers = embedding(scope, "reg_token", stem.registers);
    return token ? join_tokens(registers, token, {}) : registers;
  }

  /// Returns what is added to the tokens, [1, tokens, width], or nothing with rotary positions.
  Tensor positions(const Scope& scope, Grid grid) const {
    if (config_.positions.are_rotary) return {};
    const Grid stored = config_.positions.grid;
    const int64_t leading = prefix_rows(config_);
    Tensor table = embedding(scope, "pos_embed", leading + stored.cells());
    if (grid != stored) {
      const Tensor resized =
          resize_grid(slice_tokens(table, leading, {1, stored.cells(), config_.width}), stored,
                      grid, config_.positions.resize);
      table = leading == 0
                  ? resized
                  : join_tokens(resized, slice_tokens(table, 0, {1, leading, config_.width}), {});
    }
    const int64_t missing = config_.stem.prefix() - leading;
    return missing == 0 ? table : join_tokens(table, zero_rows(scope.trace(), missing), {});
  }

  Rotations rotations_for(Trace& trace, Grid grid) const {
    if (!config_.positions.are_rotary) return {};
    const int64_t head_width = config_.width / config_.block.heads;
    std::vector<double> cosines = rotary_angles(grid, head_width, config_.positions.rotary_base);
    std::vector<double> sines = cosines;
    for (double& angle : cosines) angle = std::cos(angle);
    for (double& angle : sines) angle = std::sin(angle);
    const TensorType type{trace.master, {grid.cells(), head_width / 2}};
    return {.cosines = trace.graph.constant(type, std::move(cosines)),
            .sines = trace.graph.constant(type, std::move(sines))};
  }

  /// Returns the bias of the queries, keys and values, [3 * width], or nothing if there is none.
  /// With rotary positions the keys have none, and timm stores the other two apart.
  Tensor qkv_bias(const Scope& attn) const {
    if (!config_.block.has_qkv_bias) return {};
    const int64_t width = config_.width;
    if (!config_.positions.are_rotary)
      return (attn / "qkv").parameter("bias", VariableKind::bias, {3 * width}, {});
    const auto part = [&](std::string_view name) {
      return reshape(attn.parameter(name, VariableKind::bias, {width}, {}), {1, 1, width});
    };
    const Tensor of_queries = part("q_bias");
    const Tensor of_values = part("v_bias");
    const Tensor of_keys_and_values = join_tokens(of_values, zero_rows(attn.trace(), 1), {});
    return reshape(join_tokens(of_keys_and_values, of_queries, {}), {3 * width});
  }

  /// Returns the LayerScale of a block's branch 1 or 2, [width], or nothing if there is none. timm
  /// names it differently in its models with rotary positions.
  Tensor branch_scale(const Scope& block, int branch) const {
    if (!config_.block.has_layer_scale) return {};
    const std::string name = config_.positions.are_rotary ? fmt::format("gamma_{}", branch)
                                                          : fmt::format("ls{}.gamma", branch);
    return block.parameter(name, VariableKind::norm_scale, {config_.width},
                           {Init::constant, kViTLayerScaleStart});
  }

  /// Runs a block as far as the output of its attention heads, which is shaped like x.
  Tensor attend(const Scope& block, Tensor x, const Rotations& rotations) const {
    const Scope attn = block / "attn";
    const Tensor normalized = norm(block / "norm1", x);
    const Tensor weight =
        (attn / "qkv")
            .parameter("weight", VariableKind::linear_weight, {3 * config_.width, config_.width},
                       {Init::normal, kDenseDeviation});
    const Tensor qkv = fused_linear(normalized, {.weight = weight, .bias = qkv_bias(attn)});
    return attention(qkv, config_.block.heads, rotations.cosines, rotations.sines);
  }

  /// Runs the rest of a block, which treats each token by itself. x is the block's input.
  Tensor finish_block(const Scope& block, Tensor x, Tensor attended) const {
    x = dense(block / "attn" / "proj", attended,
              {.outputs = config_.width, .scale = branch_scale(block, 1), .residual = x});
    const Tensor hidden = dense(block / "mlp" / "fc1", norm(block / "norm2", x),
                                {.outputs = config_.block.mlp_width,
                                 .activation = activation_of(config_.block.activation),
                                 .is_gated = config_.block.activation == ViTActivation::swiglu});
    return dense(block / "mlp" / "fc2", hidden,
                 {.outputs = config_.width, .scale = branch_scale(block, 2), .residual = x});
  }

  ViTConfig config_;
};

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
  ViTConfig config{.width = options.integer("width", {1, 1 << 14}, {size.width}),
                   .depth = options.integer("depth", {1, 256}, {size.depth}),
                   .stem = {.patch_size = options.integer("patch_size", {1, 256}, {16}),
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
  return std::make_shared<ViT>(config);
}

}  // namespace

std::string vit_name(int64_t width) {
  const auto distance = [=](const ViTSize& size) { return std::abs(size.width - width); };
  return std::string(std::ranges::min(kViTSizes, {}, distance).name);
}

Backbone make_vit(const ViTConfig& config, const InputFormat& input) {
  require(config.stem.has_class_token || config.pooling != ViTPooling::token,
          "a ViT without a class token must pool the mean");
  return {vit_name(config.width), input, std::make_shared<ViT>(config)};
}

const ViTConfig* vit_config(const Backbone& backbone) {
  const auto* vit = dynamic_cast<const ViT*>(&backbone.architecture());
  return vit != nullptr ? &vit->config() : nullptr;
}

Grid patch_grid(const ViTConfig& config, const InputFormat& input) {
  return {.rows = input.height / config.stem.patch_size,
          .columns = input.width / config.stem.patch_size};
}

std::vector<float> resized_position_table(const ViTConfig& config, const InputFormat& input,
                                          std::span<const float> table) {
  const Grid from = config.positions.grid;
  const Grid to = patch_grid(config, input);
  const int64_t width = config.width;
  const int64_t leading = prefix_rows(config) * width;
  require(std::ssize(table) == leading + from.cells() * width,
          "{} values are not this ViT's table of positions", table.size());
  if (from == to) return {table.begin(), table.end()};

  // Resizes the middle axis of `values`, which is [count, before, run].
  const auto resize_axis = [&](const std::vector<double>& values, int64_t count, int64_t before,
                               int64_t after) {
    const std::vector<double> weights = resize_weights(before, after, config.positions.resize);
    const int64_t run = std::ssize(values) / (count * before);
    std::vector<double> sums(count * after * run);
    for (int64_t target = 0; target < count * after; ++target) {
      for (int64_t cell = 0; cell < before; ++cell) {
        const double weight = weights[target % after * before + cell];
        const int64_t source = target / after * before + cell;
        for (int64_t i = 0; i < run; ++i)
          sums[target * run + i] += weight * values[source * run + i];
      }
    }
    return sums;
  };
  std::vector<double> cells(table.begin() + leading, table.end());
  cells = resize_axis(cells, 1, from.rows, to.rows);
  cells = resize_axis(cells, to.rows, from.columns, to.columns);
  std::vector<float> resized(table.begin(), table.begin() + leading);
  resized.insert(resized.end(), cells.begin(), cells.end());
  return resized;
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
