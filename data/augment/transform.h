#pragma once

#include <functional>
#include <optional>

#include "core/operations/color_augment.h"
#include "data/augment/transform_list.h"

/// The interface between TransformList and the transforms that a recipe can name.
namespace passl {

/// What a crop needs to know of the view, which differs between full-size and local views.
struct CropTarget {
  Size size;
  std::optional<Interval> area{};  // if set, it replaces a random crop's own `scale`
};

/// One item of a list. It is a plain transform (`apply`), a crop (`crop` and `fit`) or a resize
/// (`resized` and `resize`). Crops and resizes are split in two so that the list can find out which
/// pixels are needed before it computes any.
struct Transform {
  double probability = 1;
  /// The one view that it applies to, or -1 for all. kFullViews stands for all the local views.
  int64_t only_view = -1;

  std::function<void(ImageView, Random&, Image&)> apply{};
  /// The flip that `apply` makes, if it is one.
  Orientation flip = Orientation::upright;

  /// Chooses a part of an image of the given size.
  std::function<Box(Size, const CropTarget&, Random&)> crop{};
  /// Brings that part to the size of the view.
  std::function<void(ImageView, Size, Image&)> fit{};

  /// The shorter side of a resize's output. It is 0 for any other transform.
  int shorter_side = 0;
  /// Gives the new size of the whole image.
  std::function<Size(Size)> resized{};
  /// Computes one part of the image at that new size.
  std::function<void(ImageView, Size, Box, Image&)> resize{};

  /// This is set if a device can do the work of `apply`. It makes the same random draws, and writes
  /// them as the settings of `color_augment`.
  std::function<void(Random&, std::span<float>)> describe{};
  op::ColorAugment color_augment{};
};

/// Reads one item of a recipe's list of transforms.
Transform read_transform(Options& options, const ViewFormat& format);

}  // namespace passl
