#pragma once

#include <cstdint>
#include <vector>

#include "core/support/random.h"
#include "data/augment/geometry.h"

/// RandAugment (Cubuk et al., 2020) as timm has it, with the operations that all grow stronger with
/// the magnitude. It takes images of bytes, and its arithmetic is Pillow's.
namespace passl {

struct RandAugment {
  enum Operation : uint8_t {
    auto_contrast,
    equalize,
    invert,
    rotate,
    posterize,
    solarize,
    solarize_add,
    color,
    contrast,
    brightness,
    sharpness,
    shear_x,
    shear_y,
    translate_x,
    translate_y,
  };
  static constexpr int64_t kOperations = translate_y + 1;
  static constexpr double kLargestMagnitude = 10;

  int64_t count = 2;  // how many operations are drawn. Each is then applied at even odds
  double magnitude = 9;
  double magnitude_deviation = 0.5;
  Interpolation interpolation = Interpolation::bilinear;
  std::vector<uint8_t> fill{};  // for each channel, the value of what a warp uncovers

  void operator()(ImageView image, const Random& random, Image& output) const;

  /// Applies one operation. `level` is its magnitude, whose sign is the direction of those
  /// operations that have two.
  void apply(Operation operation, double level, ImageView image, Image& output) const;
};

}  // namespace passl
