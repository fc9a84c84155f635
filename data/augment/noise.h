#pragma once

#include <optional>
#include <vector>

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

/// What an erased box shows. Both lists have a value for each channel.
struct Filling {
  std::vector<double> levels;
  std::vector<double> noise{};  // the deviations of Gaussian noise on those levels, if there is any
};

/// Copies the image, and fills `box`. Noise is clipped to [0, 1].
void erase(ImageView image, Box box, const Filling& filling, Random& random, Image& output);

}  // namespace passl
