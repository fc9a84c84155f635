#pragma once

#include <cstdint>
#include <span>

#include "data/image.h"

/// Operations that change each pixel's colour. Values are bytes, or floats from 0 to 1. In an image
/// without exactly three channels, grey is the mean of the channels, and hue is left alone.
namespace passl {

/// One of torchvision's adjust_* functions. `amount` is a factor, where 1 changes nothing. For hue
/// it is a share of a full turn.
struct Adjustment {
  enum Kind : uint8_t { brightness, contrast, saturation, hue };
  Kind kind = brightness;
  float amount = 1;
};

/// Applies the adjustments in order. Each result is clipped, but only the last is rounded to bytes.
void adjust_colors(ImageView image, std::span<const Adjustment> adjustments, Image& output);

/// Applies the adjustments as BYOL defines them: brightness adds `amount - 1`, contrast pivots on
/// each channel's own mean, and saturation scales the S of HSV.
void adjust_colors_as_byol(ImageView image, std::span<const Adjustment> adjustments, Image& output);

/// Writes the ITU-R 601 luma into every channel.
void to_gray(ImageView image, Image& output);

/// Inverts every value that is at least `threshold`, which is on a scale of 0 to 255 at any depth.
void solarize(ImageView image, int threshold, Image& output);

}  // namespace passl
