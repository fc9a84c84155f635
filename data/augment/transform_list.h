#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/operations/operation.h"
#include "core/settings/options.h"
#include "core/support/random.h"
#include "data/codecs/pixels.h"

namespace passl {

/// What a pipeline makes of each image.
struct ViewFormat {
  Size size;
  PixelFormat pixels{};
  bool small_images = false;
};

/// Multi-crop: the views after the first two are smaller, and show less of the image.
struct LocalCrops {
  int64_t count = 0;
  Size size{};
  Interval area{};
};

/// Where a view's edges lie in its image, as shares of the image's width and height. A flip
/// exchanges two of them; turns are not followed.
struct ViewBox {
  float left = 0;
  float top = 0;
  float right = 1;
  float bottom = 1;
};

/// A recipe's list of transforms, which turns any image into views of a fixed size.
class TransformList {
 public:
  /// What differs between full and local views.
  struct Look {
    Size size;
    std::optional<Interval> area{};  // in the place of a random crop's own
  };

  struct Stage {
    double probability;
    std::function<void(ImageView, Random&, Image&)> transform;
    int shorter_side = 0;                     // of its output, if it is a resize
    int64_t only_view = -1;                   // kFullViews stands for all local ones
    Orientation flip = Orientation::upright;  // if `transform` is one
    /// In the place of `transform`: a part of the image, which is then brought to the view's size.
    std::function<Box(Size, const Look&, Random&)> crop{};
    std::function<void(ImageView, Size, Image&)> fit{};
    /// Or a new size for the whole image, and the making of a part of it at that size.
    std::function<Size(Size)> resized{};
    std::function<void(ImageView, Size, Box, Image&)> resize{};
    /// If a device can do it: writes what `transform` would draw, as the settings of `retouch`.
    std::function<void(Random&, std::span<float>)> describe{};
    op::ColorAugment color_augment{};
  };

  TransformList() = default;
  /// Reads the list `key` of `data`. Refuses one that could end on another size than the format's.
  TransformList(Options& data, std::string_view key, const Default<Setting>& fallback,
                ViewFormat format, LocalCrops local = {});
  /// For square 8-bit RGB.
  TransformList(Options& data, std::string_view key, const Default<Setting>& fallback,
                int image_size, bool small_images)
      : TransformList(data, key, fallback, {{image_size, image_size}, {}, small_images}) {}

  /// The height of a full view.
  int image_size() const { return format_.size.height; }
  const PixelFormat& pixels() const { return format_.pixels; }
  int64_t local_views() const { return local_.count; }
  Size size_of(int64_t view) const { return look_of(view).size; }
  size_t bytes_of(int64_t view) const;

  /// The stages at the end of the list that a device can do in the loader's place, between which
  /// there may be flips. None unless the pixels are RGB bytes.
  const std::vector<op::ColorAugment>& color_augments() const { return color_augments_; }

  /// The part of an image of this size that `apply` will read.
  Box needed(Size size, const Random& random, int64_t view) const;
  /// `picture` must be in the pipeline's pixel format. Each stage draws from its own branch of
  /// `random`, so changing one leaves the others' draws. Safe to call from many threads. Throws
  /// BadImage. With `settings`, it fills those in for the retouches, and leaves their work undone.
  ViewBox apply(const Picture& picture, const Random& random, std::span<uint8_t> output,
                int64_t view, std::span<float> settings = {}) const;
  /// The same for a whole image in any format.
  void apply(ImageView image, const Random& random, std::span<uint8_t> output,
             int64_t view = 0) const;

 private:
  Look look_of(int64_t view) const;
  /// What the stage at `index` reads of an image of this size.
  Box needed_by(int64_t index, Size size, const Random& random, int64_t view) const;
  void find_color_augments();

  std::vector<Stage> stages_;
  std::vector<op::ColorAugment> color_augments_;
  int64_t first_color_augment_ = 0;  // of the stages
  ViewFormat format_;
  LocalCrops local_;
};

}  // namespace passl
