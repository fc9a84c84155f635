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

/// The rows of `pos_embed` that precede those of the patches.
int64_t prefix_rows(const ViTConfig& config) {
  return config.positions.cover_prefix ? config.stem.prefix() : 0;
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

class ViT final : public Architecture {
 public:
  explicit ViT(const ViTConfig& config) : config_(config) {}

  Features forward(const Scope& scope, Blocks& blocks, Tensor images) const override {
    const Encoded encoded = encode(scope, blocks, images, {});
    const Tensor map = before_pooling(
        scope, slice_tokens(encoded.tokens, config_.stem.prefix(), map_shape(images)));
    return {.map = map, .pooled = pool(scope, encoded.class_token, map)};
  }

  TokenFeatures forward_masked(const Scope& scope, Blocks& blocks, Tensor images,
                               const PatchMask& mask) const override {
    const Tensor tokens = encode(scope, blocks, images, mask).tokens;
    const Shape shape = tokens.shape();
    const int64_t prefix = config_.stem.prefix();
    const Tensor class_token = config_.pooling == ViTPooling::token
                                   ? slice_tokens(tokens, 0, {shape[0], shape[2]})
                                   : Tensor{};
    const Tensor map = before_pooling(
        scope, slice_tokens(tokens, prefix, {shape[0], 1, shape[1] - prefix, shape[2]}));
    return {.tokens = last_norm(scope, tokens), .pooled = pool(scope, class_token, map)};
  }

  std::optional<TokenLayout> token_layout() const override {
    return TokenLayout{.patch_size = config_.stem.patch_size,
                       .prefix = config_.stem.prefix(),
                       .can_drop_tokens = !config_.positions.are_rotary};
  }

  std::string_view freezing_key() const override { return "frozen_blocks"; }

  ImageSizes image_sizes() const override {
    return {.smallest = config_.stem.patch_size, .multiple = config_.stem.patch_size};
  }

  // A convolutional network's maps shrink, but every block here works on all of the tokens.
  int64_t relative_work() const override { return 4; }

  TimmModel timm_model() const override { return timm_vit(config_); }

  const ViTConfig& config() const { return config_; }

 private:
  /// The output of the last block. `class_token` is absent unless that is what is pooled.
  struct Encoded {
    Tensor tokens{};
    Tensor class_token{};
  };

  /// The stem counts as block 0 here, and the others from 1.
  Scope scope_of_block(const Scope& scope, int64_t block) const {
    return block <= config_.training.frozen_blocks ? scope.with_fixed_weights() : scope;
  }

  Shape map_shape(Tensor images) const {
    const Shape shape = images.shape();
    return {shape[0], shape[1] / config_.stem.patch_size, shape[2] / config_.stem.patch_size,
            config_.width};
  }

  Encoded encode(const Scope& scope, Blocks& blocks, Tensor images, const PatchMask& mask) const {
    const Shape map = map_shape(images);
    const Grid grid{.rows = map[1], .columns = map[2]};
    const TransformerBlock layers = block_for(scope.trace(), grid);
    const DropPath drop_path(scope, config_.training.drop_path, config_.depth, 2);
    // The student, its teacher and its start share their frozen blocks, so those run once on a
    // view.
    const int64_t frozen = config_.training.frozen_blocks;
    const bool shares =
        frozen > 0 && frozen < config_.depth && blocks.pixels() >= 0 && !mask.kept && !mask.hidden;
    Tensor unshared;
    Tensor& frozen_output =
        shares ? scope.trace().frozen_outputs[{this, blocks.pixels()}] : unshared;
    const int64_t known = frozen_output ? frozen : 0;

    blocks.begin("patch_embed");
    Encoded x{.tokens = frozen_output
                            ? frozen_output
                            : stem(scope_of_block(scope, 0), images, mask, layers.linear_init())};
    for (int64_t index = 0; index < config_.depth; ++index) {
      blocks.begin(fmt::format("blocks.{}", index));
      if (index < known) continue;
      const Scope block = scope_of_block(scope, index + 1) / "blocks" / index;
      const TransformerBlock::Kept kept{.attention = drop_path(block, index, 0),
                                        .mlp = drop_path(block, index, 1)};
      const Tensor attended = layers.attend(block, x.tokens);
      // Tokens do not meet after the last attention, so the class token goes on alone. If nothing
      // reads the map, the rest of that block is then never computed for the patches.
      if (index + 1 == config_.depth && config_.pooling == ViTPooling::token) {
        const Tensor input = slice_tokens(x.tokens, 0, {map[0], config_.width});
        x.class_token = layers.finish(block, input, slice_tokens(attended, 0, input.shape()), kept);
      }
      x.tokens = layers.finish(block, x.tokens, attended, kept);
      if (index + 1 == frozen) frozen_output = x.tokens;
      // A ViT has no stages of its own, so each quarter of its blocks counts as one.
      if (!mask.kept && 4 * (index + 1) / config_.depth > 4 * index / config_.depth)
        blocks.add_stage(slice_tokens(x.tokens, config_.stem.prefix(), map));
    }
    blocks.end();
    return x;
  }

  /// Returns the input of the first block, [images, tokens, width].
  Tensor stem(const Scope& scope, Tensor images, const PatchMask& mask, LinearInit init) const {
    const Scope projection =
        config_.training.has_frozen_patches ? scope.with_fixed_weights() : scope;
    Tensor x = dense(projection / "patch_embed" / "proj", images,
                     {.outputs = config_.width,
                      .patch = config_.stem.patch_size,
                      .with_bias = config_.stem.has_bias,
                      .init = init});
    const Grid grid{.rows = x.shape()[1], .columns = x.shape()[2]};
    if (mask.hidden) x = hide_patches(scope, x, mask.hidden);
    const Tensor prefix = prefix_tokens(scope);
    x = join_tokens(x, prefix, positions(scope, grid));
    if (mask.kept) x = gather_tokens(x, mask.kept);
    return config_.stem.has_norm ? layer_norm(scope / "norm_pre", x, config_.norm_epsilon) : x;
  }

  /// The mask token lies outside the backbone, since no weight file has a place for it. In a frozen
  /// stem it stays at its start, which is zero.
  Tensor hide_patches(const Scope& scope, Tensor patches, Tensor hidden) const {
    const Tensor token =
        scope.network().parameter("mask_token", VariableKind::embedding, {config_.width}, {});
    const Tensor x = cells(patches);
    return cast(x + (token - x) * hidden, patches.dtype());
  }

  Tensor last_norm(const Scope& scope, Tensor x) const {
    return layer_norm(
        scope_of_block(scope, config_.depth) / (config_.has_fc_norm ? "fc_norm" : "norm"), x,
        config_.norm_epsilon);
  }

  Tensor before_pooling(const Scope& scope, Tensor x) const {
    return config_.has_fc_norm ? x : last_norm(scope, x);
  }

  /// Pools the class token, or `map` if that is absent.
  Tensor pool(const Scope& scope, Tensor class_token, Tensor map) const {
    if (class_token) return last_norm(scope, cast(class_token, scope.trace().master));
    return config_.has_fc_norm ? last_norm(scope, average_pool(map)) : average_pool(map);
  }

  TransformerBlock block_for(Trace& trace, Grid grid) const {
    TransformerBlock block{.sizes = config_.block,
                           .norm_epsilon = config_.norm_epsilon,
                           .init = config_.training.init};
    if (!config_.positions.are_rotary) return block;
    const int64_t head_width = config_.width / config_.block.heads;
    std::vector<double> cosines = rotary_angles(grid, head_width, config_.positions.rotary_base);
    std::vector<double> sines = cosines;
    for (double& angle : cosines) angle = std::cos(angle);
    for (double& angle : sines) angle = std::sin(angle);
    const TensorType type{trace.master, {grid.cells(), head_width / 2}};
    block.cosines = trace.graph.constant(type, std::move(cosines));
    block.sines = trace.graph.constant(type, std::move(sines));
    return block;
  }

  Tensor embedding(const Scope& scope, std::string_view name, int64_t rows) const {
    return scope.parameter(name, VariableKind::embedding, {1, rows, config_.width},
                           {Init::normal, kDenseDeviation});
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
    const PositionTable kind = config_.training.position_table;
    Tensor table = kind == PositionTable::learned
                       ? embedding(scope, "pos_embed", leading + stored.cells())
                       : scope.with_fixed_weights().parameter(
                             "pos_embed", VariableKind::embedding,
                             {1, leading + stored.cells(), config_.width},
                             {.kind = Init::given,
                              .values = sine_cosine_table(kind, leading, stored, config_.width)});
    if (grid != stored) {
      const Tensor resized =
          resize_grid(slice_tokens(table, leading, {1, stored.cells(), config_.width}), stored,
                      grid, config_.positions.resize);
      table = leading == 0
                  ? resized
                  : join_tokens(resized, slice_tokens(table, 0, {1, leading, config_.width}), {});
    }
    const int64_t missing = config_.stem.prefix() - leading;
    return missing == 0
               ? table
               : join_tokens(table, zero_tokens(scope.trace(), missing, config_.width), {});
  }

  ViTConfig config_;
};

}  // namespace

std::shared_ptr<const Architecture> make_vit_architecture(const ViTConfig& config) {
  return std::make_shared<ViT>(config);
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

}  // namespace passl
