#pragma once

// The colour arithmetic of one pixel, which the loader and the device kernels share. It branches
// only by selecting, so that loops over it vectorise.

#include "core/support/host_device.h"

namespace passl::color {

struct Rgb {
  float r;
  float g;
  float b;
};

PASSL_HOST_DEVICE inline float lesser(float a, float b) { return a < b ? a : b; }
PASSL_HOST_DEVICE inline float greater(float a, float b) { return a > b ? a : b; }

PASSL_HOST_DEVICE inline float luma(Rgb c) { return 0.299F * c.r + 0.587F * c.g + 0.114F * c.b; }

/// Scales a value's distance from a grey level, and clips it to [0, white].
PASSL_HOST_DEVICE inline float scale_about(float value, float gray, float factor, float white) {
  return lesser(greater(gray + (value - gray) * factor, 0), white);
}

PASSL_HOST_DEVICE inline Rgb scale_about(Rgb c, float gray, float factor, float white) {
  return {scale_about(c.r, gray, factor, white), scale_about(c.g, gray, factor, white),
          scale_about(c.b, gray, factor, white)};
}

/// Multiplies the HSV saturation by `factor`, and clips it at 1.
PASSL_HOST_DEVICE inline Rgb scale_saturation(Rgb c, float factor) {
  const float value = greater(c.r, greater(c.g, c.b));
  const float chroma = value - lesser(c.r, lesser(c.g, c.b));
  return scale_about(c, value, lesser(factor, value / greater(chroma, 1e-10F)), value);
}

/// Rotates the hue by `turns`, and keeps value and chroma. Inside, the hue is measured in sixths of
/// a turn.
PASSL_HOST_DEVICE inline Rgb turn_hue(Rgb c, float turns) {
  const float value = greater(c.r, greater(c.g, c.b));
  const float chroma = value - lesser(c.r, lesser(c.g, c.b));
  const float from_green = c.b - c.r + 2 * chroma;
  const float from_blue = c.r - c.g + 4 * chroma;
  const float not_red = value == c.g ? from_green : from_blue;
  const float turned = (value == c.r ? c.g - c.b : not_red) / greater(chroma, 1e-10F) + 6 * turns;
  const float hue = turned + (turned < 0 ? 6.0F : (turned >= 6 ? -6.0F : 0.0F));
  // A channel is at its maximum within one sixth of a turn of its own hue, and at its minimum
  // beyond two sixths.
  const auto magnitude = [](float x) { return greater(x, -x); };
  const auto level = [=](float away) { return value - chroma * greater(lesser(away, 1), 0); };
  return {level(2 - magnitude(hue - 3)), level(magnitude(hue - 2) - 1),
          level(magnitude(hue - 4) - 1)};
}

}  // namespace passl::color
