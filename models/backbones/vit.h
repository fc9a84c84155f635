// Vision Transformers (Dosovitskiy et al., 2021) with timm's variable names and shapes. The options
// cover the variants that MAE, DINO, DINOv2, DINOv3 and CLIP's image tower use.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "models/backbone.h"
#include "models/backbones/transformer_block.h"
#include "models/positions.h"

namespace passl {

/// Which tokens become an image's features.
enum class ViTPooling : uint8_t {
  token,  // the class token
  mean,   // the mean of the patch tokens
};

/// How the tokens learn where their patches lie.
struct ViTPositions {
  /// Whether queries and keys are rotated, as in DINOv3. Otherwise a learned table is added.
  bool are_rotary = false;
  double rotary_base = 100;
  Grid grid{.rows = 14, .columns = 14};  // the patches that the table has a row for
  /// Whether the table begins with a row for the class token and for each register.
  bool cover_prefix = true;
  PositionResize resize = PositionResize::antialiased;
};

/// The layers before the first block.
struct ViTStem {
  int64_t patch_size = 16;
  bool has_bias = true;
  bool has_class_token = true;
  int64_t registers = 0;  // further learned tokens, between the class token and the patches
  bool has_norm = false;  // whether the tokens are normalised before the first block, as in CLIP

  /// The number of tokens that precede the patches.
  int64_t prefix() const { return (has_class_token ? 1 : 0) + registers; }
};

/// The settings that matter only to training.
struct ViTTraining {
  ViTInit init = ViTInit::normal;
  PositionTable position_table = PositionTable::learned;
  double drop_path = 0;  // in the last block
  /// The stem and this many blocks keep their weights. With -1 none does, and with the whole depth
  /// the last norm keeps its own too.
  int64_t frozen_blocks = -1;
  bool has_frozen_patches = false;  // whether the patch projection alone keeps them
};

/// The defaults are those of vit_tiny at 224 px.
struct ViTConfig {
  int64_t width = 192;
  int64_t depth = 12;
  ViTStem stem{};
  ViTPositions positions{};
  ViTBlock block{};
  double norm_epsilon = 1e-6;
  ViTPooling pooling = ViTPooling::token;
  /// Whether the last norm follows the pooling, under the name fc_norm, instead of preceding it.
  bool has_fc_norm = false;
  ViTTraining training{};
};

/// Returns the name of the standard size that is nearest to this width.
std::string vit_name(int64_t width);

std::shared_ptr<const Architecture> make_vit_architecture(const ViTConfig& config);

/// Builds a ViT without a recipe.
Backbone make_vit(const ViTConfig& config = {}, const InputFormat& input = {});

/// Returns the configuration of a ViT, or null if the backbone has another architecture.
const ViTConfig* vit_config(const Backbone& backbone);

/// Returns the whole patches that an image of this format holds.
Grid patch_grid(const ViTConfig& config, const InputFormat& input);

/// Resizes the values of `pos_embed`, [1, prefix + cells, width], as the forward pass does for this
/// input. A ViT that stores the result, for patch_grid(config, input), gives the same features.
std::vector<float> resized_position_table(const ViTConfig& config, const InputFormat& input,
                                          std::span<const float> table);

ArchitectureFamily vit_family();

}  // namespace passl
