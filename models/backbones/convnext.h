// ConvNeXt (Liu et al., 2022) and ConvNeXt V2 (Woo et al., 2023) with timm's variable names and
// shapes.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "models/backbone.h"

namespace passl {

constexpr size_t kConvNeXtStages = 4;

/// The defaults are those of convnext_atto.
struct ConvNeXtConfig {
  std::array<int64_t, kConvNeXtStages> depths{2, 2, 6, 2};        // the blocks of each stage
  std::array<int64_t, kConvNeXtStages> widths{40, 80, 160, 320};  // the channels of each stage
  int64_t patch_size = 4;
  /// Whether the MLPs' weights are stored as 1x1 convolutions. It changes only their shape.
  bool has_conv_mlp = true;
  bool has_layer_scale = true;  // whether a learned vector scales each residual branch
  bool has_grn = false;         // whether each MLP has V2's global response normalisation
  double norm_epsilon = 1e-6;
  double head_norm_epsilon = 1e-6;  // of the norm that follows the pooling
  double drop_path = 0;             // in the last block
  /// The stem and this many stages keep their weights. With -1, every layer learns.
  int64_t frozen_stages = -1;
};

/// Returns the name of the standard size that is nearest in width, and then in depth.
std::string convnext_name(const ConvNeXtConfig& config);

/// Builds a ConvNeXt without a recipe.
Backbone make_convnext(const ConvNeXtConfig& config = {}, const InputFormat& input = {});

/// Returns the configuration of a ConvNeXt, or null if the backbone has another architecture.
const ConvNeXtConfig* convnext_config(const Backbone& backbone);

ArchitectureFamily convnext_family();

}  // namespace passl
