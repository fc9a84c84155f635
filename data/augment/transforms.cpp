// The transforms that a recipe can name. Each has a function that reads its keys, and a row in
// kTransforms.

#include "data/augment/transforms.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/support/text.h"
#include "data/augment/color.h"
#include "data/augment/geometry.h"
#include "data/augment/noise.h"
#include "data/augment/rand_augment.h"
#include "data/augment/transform.h"

namespace passl {
namespace {

double read_probability(Options& options, const Default<double>& fallback) {
  return options.number("p", kFraction, fallback);
}

Interpolation read_interpolation(Options& options) {
  return options.choice("interpolation", {"bilinear", "bicubic"}, {"bilinear"}) == "bilinear"
             ? Interpolation::bilinear
             : Interpolation::bicubic;
}

Transform read_random_resized_crop(Options& options, const ViewFormat& format) {
  const Interval area = read_interval(options, "scale", {0, 1, true}, {0.08, 1});
  const double shape = static_cast<double>(format.size.width) / format.size.height;
  const Interval ratio = read_interval(options, "ratio", kPositive, {shape * 3 / 4, shape * 4 / 3});
  const Interpolation interpolation = read_interpolation(options);
  return {.crop =
              [=](Size size, const CropTarget& target, Random& random) {
                return random_crop_box(size, target.area.value_or(area), ratio, random);
              },
          .fit = [=](ImageView part, Size size,
                     Image& output) { resize(part, size, interpolation, output); }};
}

Transform read_resize(Options& options, const ViewFormat& format) {
  const Size least = read_size(options, "size", {std::max(format.size.height, format.size.width)});
  // TransformList compares this with the view's height, so the width is scaled to a square view.
  const int shorter_side =
      std::min(least.height, std::max(1, least.width * format.size.height / format.size.width));
  const Interpolation interpolation = read_interpolation(options);
  return {.shorter_side = shorter_side,
          .resized = [=](Size size) { return covering(size, least); },
          .resize = [=](ImageView image, Size size, Box part,
                        Image& output) { resize(image, size, part, interpolation, output); }};
}

/// Resizes both sides, and so changes the image's shape.
Transform read_stretch(Options& options, const ViewFormat& format) {
  Transform transform = read_resize(options, format);
  const Size size = read_size(options, "size", {std::max(format.size.height, format.size.width)});
  transform.resized = [=](Size /*own*/) { return size; };
  return transform;
}

Transform read_center_crop(Options& options, const ViewFormat& /*format*/) {
  // The key is read only if it is given, so that it is no part of other recipes.
  const bool rounds_down = options.is_set("rounding") &&
                           options.choice("rounding", {"even", "down"}, {"even"}) == "down";
  return {.crop =
              [=](Size size, const CropTarget& target, Random& /*random*/) {
                Box box = central_box(size, target.size);
                if (!rounds_down) return box;
                box.top = (size.height - box.size.height) / 2;
                box.left = (size.width - box.size.width) / 2;
                return box;
              },
          .fit = center_crop};
}

template <Orientation Flip>
Transform read_flip(Options& options, const ViewFormat& /*format*/) {
  return {.probability = read_probability(options, {0.5}),
          .apply = [](ImageView image, Random& /*random*/,
                      Image& output) { orient(image, Flip, output); },
          .flip = Flip};
}

/// Lets a device do `transform`, which must be a single colour edit that draws no random numbers.
Transform with_edit(Transform transform, op::ColorAugment::Edit edit, float amount) {
  transform.describe = [=](Random& /*random*/, std::span<float> settings) {
    settings[0] = edit;
    settings[1] = amount;
  };
  return transform;
}

/// One random draw of a colour jitter: an amount for each adjustment whose strength is not 0, and
/// their order.
class Jitter {
 public:
  Jitter(const std::array<double, 4>& strengths, Random& random) {
    for (size_t kind = 0; kind < strengths.size(); ++kind) {
      const double s = strengths[kind];
      if (s == 0) continue;
      const double amount = kind == Adjustment::hue ? random.uniform(-s, s)
                                                    : random.uniform(std::max(0.0, 1 - s), 1 + s);
      drawn_[count_++] = {static_cast<Adjustment::Kind>(kind), static_cast<float>(amount)};
      // Swapping each newcomer with any of those so far makes every order equally likely.
      std::swap(drawn_[count_ - 1], drawn_[random.below(static_cast<int64_t>(count_))]);
    }
  }

  std::span<const Adjustment> adjustments() const { return std::span(drawn_).first(count_); }

  void describe(std::span<float> settings) const {
    using enum op::ColorAugment::Edit;
    // The edits are listed in the order of Adjustment::Kind.
    constexpr std::array kEdits{brightness, contrast, saturation, hue};
    for (size_t i = 0; i < count_; ++i) {
      settings[2 * i] = kEdits.at(drawn_[i].kind);
      settings[2 * i + 1] = drawn_[i].amount;
    }
  }

 private:
  std::array<Adjustment, 4> drawn_;
  size_t count_ = 0;
};

Transform read_color_jitter(Options& options, const ViewFormat& format) {
  const double probability = read_probability(options, {1});
  const std::array strengths{options.number("brightness", kNonNegative, {0}),
                             options.number("contrast", kNonNegative, {0}),
                             options.number("saturation", kNonNegative, {0}),
                             options.number("hue", {0, 0.5}, {0})};
  const bool as_byol = options.choice("style", {"torchvision", "byol"}, {"torchvision"}) == "byol";
  if (format.pixels.channels != 3 && strengths[Adjustment::hue] > 0) {
    options.remark("hue", "it has no effect unless images have three channels");
  }
  Transform transform{.probability = probability,
                      .apply = [=](ImageView image, Random& random, Image& output) {
                        (as_byol ? adjust_colors_as_byol : adjust_colors)(
                            image, Jitter(strengths, random).adjustments(), output);
                      }};
  if (as_byol) return transform;
  transform.describe = [=](Random& random, std::span<float> settings) {
    Jitter(strengths, random).describe(settings);
  };
  return transform;
}

Transform read_grayscale(Options& options, const ViewFormat& /*format*/) {
  return with_edit(
      {.probability = read_probability(options, {0.1}),
       .apply = [](ImageView image, Random& /*random*/, Image& output) { to_gray(image, output); }},
      op::ColorAugment::saturation, 0);
}

Transform read_gaussian_blur(Options& options, const ViewFormat& format) {
  const double probability = read_probability(
      options, format.small_images ? Default<double>{0, "small images have no detail to spare"}
                                   : Default<double>{0.5, "images are large enough to blur"});
  const Interval sigma = read_interval(options, "sigma", {0, 100, true}, {0.1, 2});
  const auto taps = static_cast<int>(options.optional_integer("kernel_size", {1, 999}).value_or(0));
  if (taps != 0 && taps % 2 == 0) options.refuse("kernel_size", "it must be odd");
  return {.probability = probability,
          .apply =
              [=](ImageView image, Random& random, Image& output) {
                gaussian_blur(image, random.uniform(sigma.low, sigma.high), taps, output);
              },
          .describe =
              [=](Random& random, std::span<float> settings) {
                const double deviation = random.uniform(sigma.low, sigma.high);
                settings[0] = static_cast<float>(deviation);
                settings[1] = static_cast<float>(blur_radius(deviation, taps));
              },
          .color_augment = {op::ColorAugment::blur}};
}

Transform read_solarize(Options& options, const ViewFormat& /*format*/) {
  const double probability = read_probability(options, {0.5});
  const auto threshold = static_cast<int>(options.integer("threshold", {0, 255}, {128}));
  return with_edit({.probability = probability,
                    .apply = [=](ImageView image, Random& /*random*/,
                                 Image& output) { solarize(image, threshold, output); }},
                   op::ColorAugment::solarize, static_cast<float>(threshold));
}

Transform read_rotation(Options& options, const ViewFormat& /*format*/) {
  const double probability = read_probability(options, {1});
  const double most = options.number("degrees", {0, 180}, {10});
  return {.probability = probability, .apply = [=](ImageView image, Random& random, Image& output) {
            rotate(image, random.uniform(-most, most), output);
          }};
}

Transform read_quarter_turn(Options& options, const ViewFormat& /*format*/) {
  return {.probability = read_probability(options, {1}),
          .apply = [](ImageView image, Random& random, Image& output) {
            using enum Orientation;
            constexpr std::array kTurns{upright, half_turn, clockwise, anticlockwise};
            orient(image, kTurns.at(random.below(image.size.height == image.size.width ? 4 : 2)),
                   output);
          }};
}

Transform read_gaussian_noise(Options& options, const ViewFormat& /*format*/) {
  const double probability = read_probability(options, {0.5});
  const Interval sigma = read_interval(options, "sigma", kFraction, {0, 0.05});
  return {.probability = probability, .apply = [=](ImageView image, Random& random, Image& output) {
            const double deviation = random.uniform(sigma.low, sigma.high);
            add_noise(image, deviation, random, output);
          }};
}

Transform read_erasing(Options& options, const ViewFormat& format) {
  const double probability = read_probability(options, {0.5});
  const Interval area = read_interval(options, "scale", kFraction, {0.02, 0.33});
  const Interval ratio = read_interval(options, "ratio", kPositive, {0.3, 3.3});
  // A list, and the noise, are read only if they are given, so that they are no part of other
  // recipes.
  const size_t channels = format.pixels.channels;
  Filling filling{options.is_list("value")
                      ? options.numbers("value", channels, kFraction, {})
                      : std::vector(channels, options.number("value", kFraction, {0}))};
  if (options.is_set("noise")) filling.noise = options.numbers("noise", channels, kFraction, {});
  return {.probability = probability, .apply = [=](ImageView image, Random& random, Image& output) {
            const Box box = random_erased_box(image.size, area, ratio, random).value_or(Box{});
            erase(image, box, filling, random, output);
          }};
}

Transform read_rand_augment(Options& options, const ViewFormat& format) {
  if (format.pixels.is_deep)
    options.refuse("name",
                   "its operations are defined on bytes. Leave it out, or set data.depth to 8");
  const double probability = read_probability(options, {1});
  constexpr Range kMagnitudes{0, RandAugment::kLargestMagnitude};
  RandAugment augment{.count = options.integer("count", {0, 100}, {2}),
                      .magnitude = options.number("magnitude", kMagnitudes, {9}),
                      .magnitude_deviation = options.number("magnitude_std", kMagnitudes, {0.5}),
                      .interpolation = read_interpolation(options)};
  const size_t channels = format.pixels.channels;
  for (const double level :
       options.numbers("fill", channels, kFraction, {std::vector(channels, 0.5)}))
    augment.fill.push_back(static_cast<uint8_t>(std::lrint(255 * level)));
  return {.probability = probability, .apply = augment};
}

struct NamedTransform {
  std::string_view name;
  Transform (*read)(Options&, const ViewFormat&);
};

constexpr std::array<NamedTransform, 15> kTransforms{{
    {"random_resized_crop", read_random_resized_crop},
    {"resize", read_resize},
    {"stretch", read_stretch},
    {"center_crop", read_center_crop},
    {"horizontal_flip", read_flip<Orientation::mirror>},
    {"vertical_flip", read_flip<Orientation::upside_down>},
    {"rotation", read_rotation},
    {"quarter_turn", read_quarter_turn},
    {"color_jitter", read_color_jitter},
    {"grayscale", read_grayscale},
    {"gaussian_blur", read_gaussian_blur},
    {"solarize", read_solarize},
    {"gaussian_noise", read_gaussian_noise},
    {"erasing", read_erasing},
    {"rand_augment", read_rand_augment},
}};

}  // namespace

Transform read_transform(Options& options, const ViewFormat& format) {
  const std::string name = options.text("name");
  if (name.empty()) options.refuse("name", "a transform is written as {name: grayscale, p: 0.2}");
  if (name.starts_with("normali")) {
    options.refuse("name", "normalisation always comes last: set data.mean and data.std instead");
  }
  const std::string known = options.choice("name", names_in(kTransforms), {""});
  Transform transform =
      std::ranges::find(kTransforms, known, &NamedTransform::name)->read(options, format);
  if (!transform.crop && transform.shorter_side == 0) {
    transform.only_view = options.optional_integer("view", {0, 2}).value_or(-1);
  }
  return transform;
}

Interval read_interval(Options& options, std::string_view key, Range range, Interval fallback) {
  const auto ends = options.numbers(key, 2, range, {{fallback.low, fallback.high}});
  if (ends[0] > ends[1]) options.refuse(key, "the smaller number must come first");
  return {ends[0], ends[1]};
}

Size read_size(Options& options, std::string_view key, const Default<int64_t>& side) {
  constexpr Range kSides{1, 16384};
  if (!options.is_list(key)) {
    const auto both = static_cast<int>(options.integer(key, kSides, side));
    return {both, both};
  }
  const std::vector<double> sides = options.numbers(key, 2, kSides, {});
  if (sides[0] != std::floor(sides[0]) || sides[1] != std::floor(sides[1])) {
    options.refuse(key, "it must be [height, width] in whole pixels");
  }
  return {static_cast<int>(sides[0]), static_cast<int>(sides[1])};
}

}  // namespace passl
