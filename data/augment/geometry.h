#pragma once

#include <cstdint>

#include "core/support/random.h"
#include "data/image.h"

/// Operations that resize, crop, rotate and blur. The output must not be the same image as the
/// input.
namespace passl {

enum class Interpolation : uint8_t { bilinear, bicubic };

/// Resizes an image to `size`, but computes only `part` of the result. It antialiases, and gives
/// exactly the pixels of Pillow, and so of torchvision. OpenCV has no such mode: its linear and
/// cubic filters alias when they shrink, and its area mode is a different filter.
void resize(ImageView image, Size size, Box part, Interpolation interpolation, Image& output);
inline void resize(ImageView image, Size size, Interpolation interpolation, Image& output) {
  resize(image, size, {0, 0, size}, interpolation, output);
}

/// Scales `size` so that its shorter side is `side`. The longer side is rounded down.
Size with_shorter_side(Size size, int side);

/// Returns the smallest size with the aspect ratio of `size` that is at least `least` in both
/// directions.
Size covering(Size size, Size least);

/// Returns the part of an image that `center_crop` keeps.
Box central_box(Size size, Size wanted);

/// Cuts the centre out of an image, and pads it with black where the image is too small.
void center_crop(ImageView image, Size size, Image& output);

/// Rotates anticlockwise about the centre, with bilinear interpolation. Uncovered corners are
/// black.
void rotate(ImageView image, double degrees, Image& output);

/// Blurs with reflected borders. `kernel_size` must be odd, or 0 for a kernel that reaches three
/// standard deviations to either side.
void gaussian_blur(ImageView image, double sigma, int kernel_size, Image& output);
int blur_radius(double sigma, int kernel_size);

/// Draws a box as torchvision's RandomResizedCrop does, with a uniform share of the area and a
/// log-uniform ratio of width to height. If ten draws do not fit, it returns the largest central
/// box of an allowed ratio.
Box random_crop_box(Size size, Interval area, Interval ratio, Random& random);

}  // namespace passl
