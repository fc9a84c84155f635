#pragma once

#include <optional>

#include "core/support/random.h"
#include "data/image.h"

/// Operations that destroy a part of what an image shows. Levels are from 0 to 1 at any depth.
namespace passl {

/// Adds independent Gaussian noise to every value, and clips to [0, 1].
void add_noise(ImageView image, double deviation, Random& random, Image& output);

/// The box of torchvision's RandomErasing: a uniform share of the area, and a log-uniform ratio of
/// height to width. After ten misses there is none.
std::optional<Box> random_erased_box(Size size, Interval area, Interval ratio, Random& random);

void erase(ImageView image, Box box, double level, Image& output);

}  // namespace passl
