#pragma once

#include <cstdint>
#include <span>

#include "data/image.h"

/// Operations that change colours where they are, in bytes or in floats from 0 to 1. Without
/// exactly three channels, grey is the mean of them all, and there is no hue.
namespace passl {

/// As torchvision's adjust_* functions: a factor with 1 as no change, or for hue, a part of a turn.
struct Adjustment {
  enum Kind : uint8_t { brightness, contrast, saturation, hue };
  Kind kind = brightness;
  float amount = 1;
};

/// Applies them in order. Each result is clipped, but only the last is rounded to bytes.
void adjust_colors(ImageView image, std::span<const Adjustment> adjustments, Image& output);

/// The same as BYOL defines them: brightness adds its amount less 1, contrast pivots on each
/// channel's own mean, and saturation is HSV's.
void adjust_colors_as_byol(ImageView image, std::span<const Adjustment> adjustments, Image& output);

/// ITU-R 601 luma in every channel.
void to_gray(ImageView image, Image& output);

/// Inverts every value from `threshold` up.
void solarize(ImageView image, int threshold, Image& output);

}  // namespace passl
