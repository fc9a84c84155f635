#pragma once

#include "core/runtime/everywhere.h"

/// The colour arithmetic of one pixel, apart from any loop or device. Nothing here branches other
/// than by selecting, so loops over it vectorise.
namespace passl::color {

struct Rgb {
  float r;
  float g;
  float b;
};

PASSL_EVERYWHERE inline float lesser(float a, float b) { return a < b ? a : b; }
PASSL_EVERYWHERE inline float greater(float a, float b) { return a > b ? a : b; }

PASSL_EVERYWHERE inline float luma(Rgb c) { return 0.299F * c.r + 0.587F * c.g + 0.114F * c.b; }

/// Scales a value's distance from a grey level, and clips it to [0, white].
PASSL_EVERYWHERE inline float scale_about(float value, float gray, float factor, float white) {
  return lesser(greater(gray + (value - gray) * factor, 0), white);
}

PASSL_EVERYWHERE inline Rgb scale_about(Rgb c, float gray, float factor, float white) {
  return {scale_about(c.r, gray, factor, white), scale_about(c.g, gray, factor, white),
          scale_about(c.b, gray, factor, white)};
}

/// Multiplies HSV's saturation, up to 1.
PASSL_EVERYWHERE inline Rgb scale_saturation(Rgb c, float factor) {
  const float value = greater(c.r, greater(c.g, c.b));
  const float chroma = value - lesser(c.r, lesser(c.g, c.b));
  return scale_about(c, value, lesser(factor, value / greater(chroma, 1e-10F)), value);
}

/// To HSV and back, with the hue in sixths of a turn. Value and chroma stay as they are.
PASSL_EVERYWHERE inline Rgb turn_hue(Rgb c, float turns) {
  const float value = greater(c.r, greater(c.g, c.b));
  const float chroma = value - lesser(c.r, lesser(c.g, c.b));
  const float from_green = c.b - c.r + 2 * chroma;
  const float from_blue = c.r - c.g + 4 * chroma;
  const float not_red = value == c.g ? from_green : from_blue;
  const float turned = (value == c.r ? c.g - c.b : not_red) / greater(chroma, 1e-10F) + 6 * turns;
  const float hue = turned + (turned < 0 ? 6.0F : (turned >= 6 ? -6.0F : 0.0F));
  // A channel is full within one sixth of its own hue, and empty beyond two.
  const auto magnitude = [](float x) { return greater(x, -x); };
  const auto level = [=](float away) { return value - chroma * greater(lesser(away, 1), 0); };
  return {level(2 - magnitude(hue - 3)), level(magnitude(hue - 2) - 1),
          level(magnitude(hue - 4) - 1)};
}

}  // namespace passl::color
