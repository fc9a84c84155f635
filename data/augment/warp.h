#pragma once

#include <cstdint>
#include <span>

#include "data/augment/geometry.h"

/// Pillow's affine warp of an image of bytes. OpenCV's has another cubic filter, places samples
/// only to a 32nd of a pixel, and blends the fill into the edges.
namespace passl {

/// Says where in the input each point of the output lies. The origin is the image's corner.
struct AffineMap {
  double x_by_x = 1;
  double x_by_y = 0;
  double x_offset = 0;
  double y_by_x = 0;
  double y_by_y = 1;
  double y_offset = 0;

  /// Turns an image of this size anticlockwise about its centre.
  static AffineMap rotation(double degrees, Size size);
};

/// A pixel whose centre falls outside the input gets `fill`, which has a value for each channel.
void warp(ImageView image, const AffineMap& source, Interpolation interpolation,
          std::span<const uint8_t> fill, Image& output);

}  // namespace passl
