#include "data/augment/transform_list.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/runtime/batch_source.h"
#include "core/support/error.h"
#include "data/augment/transforms.h"

namespace passl {
namespace {

/// The part of `shown` that is `box` of an image of this size.
ViewBox narrowed(ViewBox shown, Box box, Size size) {
  const auto between = [](float from, float to, int place, int length) {
    return from + (to - from) * static_cast<float>(place) / static_cast<float>(length);
  };
  return {between(shown.left, shown.right, box.left, size.width),
          between(shown.top, shown.bottom, box.top, size.height),
          between(shown.left, shown.right, box.right(), size.width),
          between(shown.top, shown.bottom, box.bottom(), size.height)};
}

}  // namespace

TransformList::TransformList(Options& data, std::string_view key, const Default<Setting>& fallback,
                             ViewFormat format, LocalCrops local)
    : format_(format), local_(local) {
  bool has_final_size = false;
  int side = 0;
  for (Options& options : data.sections(key, fallback)) {
    const Stage& stage = stages_.emplace_back(read_transform(options, format));
    if (!stage.crop && stage.shorter_side == 0) continue;
    if (options.text("name") == "center_crop" && side != 0 && side < image_size()) {
      data.refuse(key, fmt::format("resizing to {} before a centre crop of {} would frame every "
                                   "image in black. Raise the size",
                                   side, image_size()));
    }
    has_final_size = stage.crop != nullptr;
    side = stage.shorter_side;
  }
  if (!has_final_size) {
    data.refuse(key,
                "it needs a random_resized_crop or a center_crop, after any resize, to bring "
                "every image to data.image_size");
  }
  if (format.pixels.type() == PixelType{}) find_color_augments();
}

// Flips commute with all of them, so the loader can go on doing those.
void TransformList::find_color_augments() {
  const auto can_wait = [](const Stage& stage) {
    return stage.describe || stage.flip != Orientation::upright;
  };
  first_color_augment_ =
      stages_.rend() - std::find_if_not(stages_.rbegin(), stages_.rend(), can_wait);
  for (Stage& stage : std::span(stages_).subspan(first_color_augment_)) {
    if (!stage.describe || stage.probability == 0) continue;
    stage.color_augment.column = color_augments_.empty() ? 0 : color_augments_.back().end();
    color_augments_.push_back(stage.color_augment);
  }
}

TransformList::Look TransformList::look_of(int64_t view) const {
  return view >= kFullViews && local_.count > 0 ? Look{local_.size, local_.area}
                                                : Look{format_.size};
}

size_t TransformList::bytes_of(int64_t view) const {
  return ImageView{nullptr, size_of(view), 0, format_.pixels.type()}.bytes();
}

Box TransformList::needed(Size size, const Random& random, int64_t view) const {
  return needed_by(0, size, random, view);
}

Box TransformList::needed_by(int64_t index, Size size, const Random& random, int64_t view) const {
  const Stage& stage = stages_.at(index);
  if (!stage.crop) return {0, 0, size};
  Random draws = random.at(index);
  draws.chance(stage.probability);
  return stage.crop(size, look_of(view), draws);
}

ViewBox TransformList::apply(const Picture& picture, const Random& random,
                             std::span<uint8_t> output, int64_t view,
                             std::span<float> settings) const {
  thread_local std::array<Image, 2> canvases;
  std::ranges::fill(settings, 0);
  const Look look = look_of(view);
  Picture current = picture;
  ViewBox shown;
  size_t turn = 0;
  for (int64_t i = 0; i < std::ssize(stages_); ++i) {
    const Stage& stage = stages_[i];
    Random draws = random.at(i);
    if ((stage.only_view >= 0 && stage.only_view != std::min(view, kFullViews)) ||
        !draws.chance(stage.probability))
      continue;
    if (!settings.empty() && i >= first_color_augment_ && stage.describe) {
      stage.describe(draws, settings.subspan(stage.color_augment.column));
      continue;
    }
    Image& canvas = canvases[turn++ % 2];
    if (stage.resize) {  // a crop comes later, so there is a next stage
      const Size size = stage.resized(current.size);
      const Box part = needed_by(i + 1, size, random, view);
      if (int64_t{part.size.height} * part.size.width > kMostPixels)
        throw BadImage("it is too long and thin to resize");
      stage.resize(current.pixels, size, part, canvas);
      current = Picture(canvas.view(), size, part.top, part.left);
      continue;
    }
    if (stage.crop) {
      const Box box = stage.crop(current.size, look, draws);
      shown = narrowed(shown, box, current.size);
      stage.fit(current.crop(box), look.size, canvas);
    } else {
      stage.transform(current.pixels, draws, canvas);
    }
    if (stage.flip == Orientation::mirror) std::swap(shown.left, shown.right);
    if (stage.flip == Orientation::upside_down) std::swap(shown.top, shown.bottom);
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
