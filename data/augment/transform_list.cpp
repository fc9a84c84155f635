#include "data/augment/transform_list.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/runtime/batch_source.h"
#include "core/support/error.h"
#include "data/augment/transform.h"

namespace passl {
namespace {

/// Narrows `shown` to `box`, where `box` lies in an intermediate image of this size.
ViewBox narrowed(ViewBox shown, Box box, Size size) {
  const auto between = [](float from, float to, int place, int length) {
    return from + (to - from) * static_cast<float>(place) / static_cast<float>(length);
  };
  return {between(shown.left, shown.right, box.left, size.width),
          between(shown.top, shown.bottom, box.top, size.height),
          between(shown.left, shown.right, box.right(), size.width),
          between(shown.top, shown.bottom, box.bottom(), size.height)};
}

CropTarget crop_target(const ViewFormat& format, const LocalCrops& local, bool is_local) {
  return is_local ? CropTarget{.size = local.size, .area = local.area}
                  : CropTarget{.size = format.size};
}

}  // namespace

struct TransformList::Steps {
  /// Finds the longest run at the end of the list that a device can do. Flips may lie within it,
  /// because they commute with every colour augmentation, and the loader goes on doing them.
  void find_color_augments() {
    const auto can_wait = [](const Transform& transform) {
      return transform.describe || transform.flip != Orientation::upright;
    };
    first_deferrable =
        transforms.rend() - std::find_if_not(transforms.rbegin(), transforms.rend(), can_wait);
    for (Transform& transform : std::span(transforms).subspan(first_deferrable)) {
      if (!transform.describe || transform.probability == 0) continue;
      transform.color_augment.column = color_augments.empty() ? 0 : color_augments.back().end();
      color_augments.push_back(transform.color_augment);
    }
  }

  std::vector<Transform> transforms;
  std::vector<op::ColorAugment> color_augments;
  int64_t first_deferrable = 0;  // the index in `transforms` at which that run starts
};

TransformList::TransformList() : steps_(std::make_shared<Steps>()) {}

TransformList::TransformList(Options& data, std::string_view key, const Default<Setting>& fallback,
                             ViewFormat format, LocalCrops local)
    : format_(format), local_(local) {
  Steps steps;
  bool has_final_size = false;
  int side = 0;
  for (Options& options : data.sections(key, fallback)) {
    const Transform& transform = steps.transforms.emplace_back(read_transform(options, format));
    if (!transform.crop && transform.shorter_side == 0) continue;
    if (options.text("name") == "center_crop" && side != 0 && side < format.size.height) {
      data.refuse(key, fmt::format("resizing to {} before a centre crop of {} would frame every "
                                   "image in black. Raise the size",
                                   side, format.size.height));
    }
    has_final_size = transform.crop != nullptr;
    side = transform.shorter_side;
  }
  if (!has_final_size) {
    data.refuse(key,
                "it needs a random_resized_crop or a center_crop, after any resize, to bring "
                "every image to data.image_size");
  }
  if (format.pixels.type() == PixelType{}) steps.find_color_augments();
  steps_ = std::make_shared<Steps>(std::move(steps));
}

const std::vector<op::ColorAugment>& TransformList::color_augments() const {
  return steps_->color_augments;
}

size_t TransformList::color_settings() const {
  return color_augments().empty() ? 0 : color_augments().back().end();
}

size_t TransformList::bytes_of(int64_t view) const {
  return ImageView{.size = size_of(view), .type = format_.pixels.type()}.bytes();
}

Box TransformList::needed(Size size, const Random& random, int64_t view) const {
  return needed_by(0, size, random, view);
}

Box TransformList::needed_by(int64_t index, Size size, const Random& random, int64_t view) const {
  const Transform& transform = steps_->transforms.at(index);
  if (!transform.crop) return {0, 0, size};
  Random draws = random.at(index);
  draws.chance(transform.probability);
  return transform.crop(size, crop_target(format_, local_, is_local(view)), draws);
}

ViewBox TransformList::apply(const Picture& picture, const Random& random,
                             std::span<uint8_t> output, int64_t view,
                             std::span<float> settings) const {
  thread_local std::array<Image, 2> canvases;
  std::ranges::fill(settings, 0);
  const CropTarget target = crop_target(format_, local_, is_local(view));
  Picture current = picture;
  ViewBox shown;
  size_t turn = 0;
  for (int64_t i = 0; i < std::ssize(steps_->transforms); ++i) {
    const Transform& transform = steps_->transforms[i];
    Random draws = random.at(i);
    if ((transform.only_view >= 0 && transform.only_view != std::min(view, kFullViews)) ||
        !draws.chance(transform.probability))
      continue;
    if (!settings.empty() && i >= steps_->first_deferrable && transform.describe) {
      transform.describe(draws, settings.subspan(transform.color_augment.column));
      continue;
    }
    Image& canvas = canvases[turn++ % 2];
    if (transform.resize) {  // a crop always follows, so there is a next transform
      const Size size = transform.resized(current.size);
      const Box part = needed_by(i + 1, size, random, view);
      if (int64_t{part.size.height} * part.size.width > kMostPixels)
        throw BadImage("it is too long and thin to resize");
      transform.resize(current.pixels, size, part, canvas);
      current = Picture(canvas.view(), size, part.top, part.left);
      continue;
    }
    if (transform.crop) {
      const Box box = transform.crop(current.size, target, draws);
      shown = narrowed(shown, box, current.size);
      transform.fit(current.crop(box), target.size, canvas);
    } else {
      transform.apply(current.pixels, draws, canvas);
    }
    if (transform.flip == Orientation::mirror) std::swap(shown.left, shown.right);
    if (transform.flip == Orientation::upside_down) std::swap(shown.top, shown.bottom);
    current = Picture(canvas.view());
  }
  require(current.pixels.bytes() == output.size(), "a view has the wrong size");
  std::copy_n(current.pixels.pixels, output.size(), output.begin());
  return shown;
}

void TransformList::apply(ImageView image, const Random& random, std::span<uint8_t> output,
                          int64_t view) const {
  thread_local Image converted;
  apply(Picture(conform(image, format_.pixels, converted)), random, output, view);
}

}  // namespace passl
