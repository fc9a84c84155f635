#include "recipe/model_card.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "data/augment/transforms.h"
#include "recipe/composition.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

constexpr int kPapersImageSize = 224;

/// The papers evaluate on the central 224 of 256 pixels. Small images are not trimmed like that,
/// since they have no margin to lose.
Default<Setting> default_preprocess(const ViewFormat& format, int typical_side) {
  const auto [height, width] = format.size;
  const bool trims = !format.small_images && typical_side > std::min(height, width);
  const auto side = [&](int size) {
    return trims ? std::lround(size * 256.0 / kPapersImageSize) : size;
  };
  const std::string least = height == width ? std::to_string(side(height))
                                            : fmt::format("[{}, {}]", side(height), side(width));
  return {parse_yaml(fmt::format("[{{name: resize, size: {}}}, center_crop]", least), "", false),
          trims ? "evaluation sees the central 7/8" : "evaluation sees the whole centre"};
}

Interval read_interval(Options& data, const char* key, Interval fitted) {
  const auto ends = data.numbers(
      key, 2, {}, {{fitted.low, fitted.high}, "where the values of a sample of the images lie"});
  if (ends[0] >= ends[1]) data.refuse(key, "it must be [low, high], with low the smaller");
  return {ends[0], ends[1]};
}

std::optional<Interval> read_range(Options& data, const char* key, std::optional<Interval> fitted) {
  if (fitted || data.is_set(key)) return read_interval(data, key, fitted.value_or(Interval{}));
  data.unused(key, "no image needs it");
  return std::nullopt;
}

PixelFormat read_pixels(Options& data, const PixelFacts& facts) {
  PixelFormat format;
  Default<int64_t> channels{kImageChannels,
                            "RGB, with grey repeated, as torchvision's models expect"};
  if (facts.channels == 0 && data.is_list("mean")) channels.value = data.length("mean");
  if (facts.channels > 1 && facts.channels != kImageChannels)
    channels = {facts.channels, "as many as the images have"};
  format.channels = static_cast<int>(data.integer("channels", {1, kMostChannels}, channels));

  format.is_deep =
      data.choice("depth", {"8", "float"},
                  {facts.is_deep ? "float" : "8", facts.is_deep ? "the images have over 8 bits"
                                                                : "as the images have"}) == "float";
  format.reader_version =
      static_cast<int>(data.integer("reader_version", {1, kReaderVersion}, {kReaderVersion}));
  // The first reader dropped alpha, and had just one range, which only deep pixels used.
  const bool is_first = format.reader_version == 1;
  format.range = read_range(data, "range", is_first && !facts.is_deep ? std::nullopt : facts.range);
  format.float_range = read_range(data, "float_range", is_first ? std::nullopt : facts.float_range);
  format.blends_alpha =
      data.choice("alpha", {"blend", "drop"}, {is_first ? "drop" : "blend"}) == "blend";
  return format;
}

/// Ordinary 8-bit RGB gets ImageNet's statistics by default. Any other pixels are measured.
Normalization read_normalization(Options& data, const PixelFormat& format,
                                 const PixelFacts& facts) {
  const bool is_ordinary = format.channels == kImageChannels && !format.is_deep;
  std::optional<ChannelStatistics> measured;
  const auto fallback =
      [&](const char* key, const std::vector<double>& imagenet,
          std::vector<double> ChannelStatistics::* statistic) -> Default<std::vector<double>> {
    if (is_ordinary && !data.is_auto(key)) return {imagenet};
    if (!facts.measure || data.is_set(key))
      return {std::vector(format.channels, 0.5), "no data is open"};
    if (!measured) measured = facts.measure(format);
    return {(*measured).*statistic, "measured on a sample of the images"};
  };
  return {.mean = data.numbers("mean", format.channels, kFraction,
                               fallback("mean", {0.485, 0.456, 0.406}, &ChannelStatistics::mean)),
          .deviation =
              data.numbers("std", format.channels, {0, 1, true},
                           fallback("std", {0.229, 0.224, 0.225}, &ChannelStatistics::deviation))};
}

/// A resolved recipe marks the keys that had no effect, and Options cannot read those marks back.
Setting without_unused_keys(Setting setting) {
  std::erase_if(setting.children, [](const Setting& item) { return item.kind == Setting::unused; });
  for (Setting& item : setting.children) item = without_unused_keys(std::move(item));
  return setting;
}

ViewFormat view_format_of(Size size, const PixelFormat& pixels) {
  return {.size = size,
          .pixels = pixels,
          .small_images = std::min(size.height, size.width) <= kSmallImage};
}

/// Reads the keys that remain once the size, the pixel format and the normalisation are known.
ModelCard read_card(Options& root, Options& data, const ViewFormat& format,
                    const Normalization& normalization, const Default<Setting>& preprocess) {
  ModelCard card;
  card.backbone = read_backbone(root.section("backbone"), {.height = format.size.height,
                                                           .width = format.size.width,
                                                           .normalization = normalization,
                                                           .takes_floats = format.pixels.is_deep});
  card.decoding.reduce_to =
      static_cast<int>(data.optional_integer("reduce_to", {1, 65535}).value_or(0));
  card.decoding.applies_windows = format.pixels.expects_unit_floats();
  card.preprocess = TransformList(data, "preprocess", preprocess, format);
  card.backbone_settings = without_unused_keys(*root.resolved().child("backbone"));
  card.preprocess_settings = without_unused_keys(*data.resolved().child("preprocess"));
  return card;
}

Setting number_setting(double value) { return {Setting::literal, fmt::format("{}", value)}; }

Setting list_setting(const std::vector<double>& values) {
  Setting list{Setting::list};
  for (const double value : values) list.children.push_back(number_setting(value));
  return list;
}

void put_setting(Setting& map, const char* key, Setting value) {
  value.key = key;
  map.children.push_back(std::move(value));
}

}  // namespace

ModelCard read_model(Options& root, Options& data, int typical_side, ImageSizes sizes,
                     const PixelFacts& facts) {
  const int64_t side = std::min(typical_side, kPapersImageSize) / sizes.multiple * sizes.multiple;
  const Size size = read_size(
      data, "image_size",
      {static_cast<int>(std::max(side, sizes.smallest)),
       fmt::format("the images' shorter side is typically {} px; at most {}{}", typical_side,
                   kPapersImageSize, sizes.multiple > 1 ? ", in whole patches" : "")});
  const ViewFormat format = view_format_of(size, read_pixels(data, facts));
  return read_card(root, data, format, read_normalization(data, format.pixels, facts),
                   default_preprocess(format, typical_side));
}

ModelCard ModelCard::from_settings(const Setting& saved) {
  Resolution resolution;
  Options root(without_unused_keys(saved), resolution);
  Options data = root.section("data");
  for (const char* key : {"image_size", "mean", "std", "preprocess"}) {
    if (!data.is_set(key)) data.refuse(key, "a saved model must give its value");
  }
  const Size size = read_size(data, "image_size", {0});
  const ViewFormat format = view_format_of(size, read_pixels(data, {}));
  return read_card(root, data, format, read_normalization(data, format.pixels, {}), {});
}

Setting ModelCard::to_settings() const {
  const InputFormat& input = backbone.input();
  const PixelFormat& pixels = preprocess.pixels();
  const auto height = static_cast<double>(input.height);
  const auto width = static_cast<double>(input.width);
  const bool has_older_reader = pixels.reader_version != kReaderVersion;

  Setting data{Setting::map};
  put_setting(data, "channels", number_setting(pixels.channels));
  put_setting(data, "image_size",
              input.height == input.width ? number_setting(height) : list_setting({height, width}));
  put_setting(data, "mean", list_setting(input.normalization.mean));
  put_setting(data, "std", list_setting(input.normalization.deviation));
  put_setting(data, "preprocess", preprocess_settings);
  if (pixels.is_deep) put_setting(data, "depth", {Setting::text, "float"});
  if (pixels.range)
    put_setting(data, "range", list_setting({pixels.range->low, pixels.range->high}));
  if (pixels.float_range)
    put_setting(data, "float_range",
                list_setting({pixels.float_range->low, pixels.float_range->high}));
  if (has_older_reader) put_setting(data, "reader_version", number_setting(pixels.reader_version));
  if (has_older_reader || !pixels.blends_alpha)
    put_setting(data, "alpha", {Setting::text, pixels.blends_alpha ? "blend" : "drop"});
  if (decoding.reduce_to > 0) put_setting(data, "reduce_to", number_setting(decoding.reduce_to));

  Setting sections{Setting::map};
  put_setting(sections, "backbone", backbone_settings);
  put_setting(sections, "data", std::move(data));
  return sections;
}

ModelCard ModelCard::with_image_size(int64_t side) const {
  const int64_t own = std::min(backbone.input().height, backbone.input().width);
  const auto scale = [&](Setting& size) {
    if (size.kind != Setting::list)
      size.value = std::to_string(std::stoll(size.value) * side / own);
    for (Setting& item : size.children)
      item.value = std::to_string(std::stoll(item.value) * side / own);
  };
  Setting settings = to_settings();
  Setting& data = *settings.child("data");
  scale(*data.child("image_size"));
  for (Setting& transform : data.child("preprocess")->children) {
    const std::string& name = transform.child("name")->value;
    if (name == "resize" || name == "stretch") scale(*transform.child("size"));
  }
  // A JPEG file must not be decoded with fewer pixels than the larger view needs.
  if (Setting* reduction = data.child("reduce_to"); reduction != nullptr && side > own)
    scale(*reduction);
  return from_settings(settings);
}

// A TransformList is made for one pixel format, so it must be built again.
void ModelCard::set_range(Interval range) {
  ViewFormat format = view_format();
  format.pixels.range = range;
  format.pixels.float_range.reset();
  decoding.applies_windows = format.pixels.expects_unit_floats();
  Resolution resolution;
  Options no_keys({Setting::map}, resolution);
  preprocess = TransformList(no_keys, "preprocess", {preprocess_settings}, format);
}

ViewFormat ModelCard::view_format() const {
  return view_format_of(preprocess.size_of(0), preprocess.pixels());
}

Interval parse_range(const std::string& text) {
  Setting given{Setting::map};
  apply({"data.range", parse_yaml("[" + text + "]", "--range", false)}, given);
  Resolution resolution;
  Options data = Options(given, resolution).section("data");
  return read_interval(data, "range", {});
}

}  // namespace passl
