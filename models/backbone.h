#pragma once

#include <string>
#include <string_view>

#include "core/settings/options.h"
#include "models/layers.h"

namespace passl {

/// What the backbone's variables are named under.
constexpr std::string_view kBackboneScope = "backbone";

enum class Stem : uint8_t {
  imagenet,  // 7x7 at stride 2, then max-pool
  small,     // 3x3 at stride 1
  unpooled,  // 7x7 at stride 2
};

/// A ResNet with torchvision's structure, names and initialisation, and the input it expects.
struct Backbone {
  std::string name = "resnet18";
  int64_t width = 64;
  Stem stem = Stem::imagenet;
  bool zero_init_residual = false;
  int64_t image_size = 224;
  op::Standardize normalization{{0, 0, 0}, {1, 1, 1}};  // with a mean for each channel
  int64_t image_width = 0;                              // if it differs, `image_size` is the height
  bool takes_floats = false;                            // from 0 to 1, and not bytes

  ConvInit init = ConvInit::he_fan_out;
  int64_t frozen_stages = -1;  // from 0, the stem and that many stages

  struct Features {
    Tensor map;  // [images, height, width, feature_count]
    Tensor pooled;
  };

  int64_t feature_count() const;
  /// The longer side of the last feature map.
  int64_t final_size() const;
  /// By Section::block: "stem", "layer1.0" and so on.
  std::vector<std::string> block_names() const;
  TensorType input_type(int64_t images, DType master = DType::f32) const;

  /// The pooled features [images, feature_count] of images of any size. Only those of its own size
  /// move the running statistics.
  Tensor operator()(const Scope& network, Tensor images) const {
    return features(network, images).pooled;
  }
  Features features(const Scope& network, Tensor images) const;
};

/// Images up to this size get the small stem and gentler augmentation unless the recipe says not.
constexpr int64_t kSmallImage = 64;

Backbone read_backbone(Options options, int64_t image_size, const op::Standardize& normalization);

}  // namespace passl
