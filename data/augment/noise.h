#pragma once

#include <optional>

#include "core/support/random.h"
#include "data/image.h"

/// Operations that add noise to an image or erase a part of it. Levels run from 0 to 1 at any
/// depth.
namespace passl {

/// Adds independent Gaussian noise to every value, and clips to [0, 1].
void add_noise(ImageView image, double deviation, Random& random, Image& output);

/// Draws a box as torchvision's RandomErasing does, with a uniform share of the area and a
/// log-uniform ratio of height to width. Returns nothing if ten draws do not fit.
std::optional<Box> random_erased_box(Size size, Interval area, Interval ratio, Random& random);

/// Copies the image, and fills `box` with `level` in every channel.
void erase(ImageView image, Box box, double level, Image& output);

}  // namespace passl
