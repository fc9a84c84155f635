#pragma once

#include <cstdint>

#include "core/support/random.h"
#include "data/image.h"

/// Operations that move pixels. The output is never the input.
namespace passl {

enum class Interpolation : uint8_t { bilinear, bicubic };

/// Antialiased, with exactly the pixels that Pillow (and so torchvision) gives. OpenCV has no such
/// mode: its linear and cubic ones alias when they shrink, and its area mode is another filter.
/// Makes only `part` of the resized image.
void resize(ImageView image, Size size, Box part, Interpolation interpolation, Image& output);
inline void resize(ImageView image, Size size, Interpolation interpolation, Image& output) {
  resize(image, size, {0, 0, size}, interpolation, output);
}

/// The size at which the shorter side is `side`, with the longer one rounded down.
Size with_shorter_side(Size size, int side);

/// The smallest size of the same shape that is at least `least` both ways.
Size covering(Size size, Size least);

/// What center_crop keeps.
Box central_box(Size size, Size wanted);

/// Pads with black where the image is too small.
void center_crop(ImageView image, Size size, Image& output);

void flip_horizontally(ImageView image, Image& output);

/// Anticlockwise about the centre, bilinear, with black where nothing lands.
void rotate(ImageView image, double degrees, Image& output);

/// Borders are reflected. `kernel_size` is odd; 0 covers three deviations on either side.
void gaussian_blur(ImageView image, double sigma, int kernel_size, Image& output);
int blur_radius(double sigma, int kernel_size);

/// The box of torchvision's RandomResizedCrop: a uniform share of the area, and a log-uniform ratio
/// of width to height. After ten misses it is the largest central box of an allowed ratio.
Box random_crop_box(Size size, Interval area, Interval ratio, Random& random);

}  // namespace passl
