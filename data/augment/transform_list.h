#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/settings/options.h"
#include "core/support/random.h"
#include "data/codecs/pixels.h"

/// Applies a recipe's list of transforms, such as data.augment, to turn an image into views.
namespace passl {

namespace op {
struct ColorAugment;
}

/// The size and pixel format of the full-size views.
struct ViewFormat {
  Size size;
  PixelFormat pixels{};
  bool small_images = false;  // whether views are so small that blurring is off by default
};

/// Multi-crop: the views after the first two are smaller, and show less of the image.
struct LocalCrops {
  int64_t count = 0;
  Size size{};
  Interval area{};  // the share of the image that a local view shows
};

/// Where a view's edges lie in its image, as shares of the image's width and height. A flip
/// exchanges two of the edges. Rotations and quarter turns are not tracked.
struct ViewBox {
  float left = 0;
  float top = 0;
  float right = 1;
  float bottom = 1;
};

/// A list of transforms that turns any image into views of a fixed size. It is immutable, cheap to
/// copy, and safe to use from many threads.
class TransformList {
 public:
  /// Makes an empty list, to be assigned to later.
  TransformList();
  /// Reads the list `key` of `data`. Refuses a list that could end on another size than `format`'s.
  TransformList(Options& data, std::string_view key, const Default<Setting>& fallback,
                ViewFormat format, LocalCrops local = {});

  const PixelFormat& pixels() const { return format_.pixels; }
  int64_t local_views() const { return local_.count; }
  Size size_of(int64_t view) const { return is_local(view) ? local_.size : format_.size; }
  size_t bytes_of(int64_t view) const;

  /// The colour augmentations at the end of the list, which a device can do in the loader's place.
  /// Flips may come between them. There are none unless the pixels are RGB bytes.
  const std::vector<op::ColorAugment>& color_augments() const;
  /// The number of floats that describe those augmentations for one view of one image.
  size_t color_settings() const;

  /// Returns the part of an image of this size that `apply` will read, so that a decoder can skip
  /// the rest.
  Box needed(Size size, const Random& random, int64_t view) const;
  /// Writes one view into `output` as [height, width, channels], and returns where it lies in the
  /// image. `picture` must be in the format of `pixels()`. Each transform draws from its own branch
  /// of `random`, so changing one leaves the draws of the others alone. If `settings` is given, the
  /// `color_augments()` are not applied: their draws are written there for the device. Throws
  /// BadImage.
  ViewBox apply(const Picture& picture, const Random& random, std::span<uint8_t> output,
                int64_t view, std::span<float> settings = {}) const;
  /// Converts a whole image to the format of `pixels()`, and then writes one view of it.
  void apply(ImageView image, const Random& random, std::span<uint8_t> output,
             int64_t view = 0) const;

 private:
  struct Steps;

  bool is_local(int64_t view) const { return view >= kFullViews && local_.count > 0; }
  /// Returns the part of an image of this size that the transform at `index` reads.
  Box needed_by(int64_t index, Size size, const Random& random, int64_t view) const;

  std::shared_ptr<const Steps> steps_;
  ViewFormat format_;
  LocalCrops local_;
};

}  // namespace passl
