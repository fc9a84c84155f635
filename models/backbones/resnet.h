// ResNets (He et al., 2016) with torchvision's structure, variable names and initialisation.
#pragma once

#include <cstdint>

#include "models/backbone.h"
#include "models/layers.h"

namespace passl {

/// The layers before the first residual block.
enum class ResNetStem : uint8_t {
  imagenet,  // a 7x7 convolution at stride 2, then max-pooling
  small,     // a 3x3 convolution at stride 1
  unpooled,  // a 7x7 convolution at stride 2
};

struct ResNetConfig {
  int64_t depth = 18;  // 18, 34, 50, 101 or 152
  int64_t width = 64;  // the channels of the stem and the first stage; each later stage doubles it
  ResNetStem stem = ResNetStem::imagenet;
  /// Whether the last batch-norm of each block starts with a scale of 0, so that the block starts
  /// as its shortcut alone.
  bool zero_init_residual = false;
  ConvInit init = ConvInit::he_fan_out;
  /// The stem and this many stages keep their weights and statistics. With -1, every layer learns.
  int64_t frozen_stages = -1;

  /// Whether the stem and the width are the only ones that timm's and Paddle's ResNets have.
  bool is_standard() const { return stem == ResNetStem::imagenet && width == 64; }
};

/// Builds a ResNet without a recipe, as in `make_resnet({.width = 2}, {.height = 32})`.
Backbone make_resnet(const ResNetConfig& config = {}, const InputFormat& input = {});

/// Returns the configuration of a ResNet, or null if the backbone has another architecture.
const ResNetConfig* resnet_config(const Backbone& backbone);

ArchitectureFamily resnet_family();

}  // namespace passl
