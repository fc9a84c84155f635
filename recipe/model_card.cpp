#include "recipe/model_card.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "data/augment/transforms.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

constexpr int kPapersImageSize = 224;

/// The papers keep the central 224 of 256 pixels. Small images have no margin to lose.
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

std::optional<Interval> read_range(Options& data, const char* key, std::optional<Interval> fitted) {
  if (!fitted && !data.is_set(key)) {
    data.unused(key, "no image needs it");
    return std::nullopt;
  }
  const Interval seen = fitted.value_or(Interval{});
  const auto ends = data.numbers(
      key, 2, {}, {{seen.low, seen.high}, "where the values of a sample of the images lie"});
  if (ends[0] >= ends[1]) data.refuse(key, "it must be [low, high], with low the smaller");
  return Interval{ends[0], ends[1]};
}

PixelFormat read_pixels(Options& data, const PixelFacts& facts) {
  PixelFormat format;
  Default<int64_t> channels{kImageChannels,
                            "RGB, with grey repeated, as torchvision's ResNets expect"};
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
  const bool is_first = format.reader_version == 1;
  format.range = read_range(data, "range", is_first && !facts.is_deep ? std::nullopt : facts.range);
  format.float_range = read_range(data, "float_range", is_first ? std::nullopt : facts.float_range);
  format.blends_alpha =
      data.choice("alpha", {"blend", "drop"}, {is_first ? "drop" : "blend"}) == "blend";
  return format;
}

op::Standardize read_normalization(Options& data, const PixelFormat& format,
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
  return {data.numbers("mean", format.channels, kFraction,
                       fallback("mean", {0.485, 0.456, 0.406}, &ChannelStatistics::mean)),
          data.numbers("std", format.channels, {0, 1, true},
                       fallback("std", {0.229, 0.224, 0.225}, &ChannelStatistics::deviation))};
}

}  // namespace

ViewFormat ModelCard::view_format() const {
  const Size size = preprocess.size_of(0);
  return {size, preprocess.pixels(), std::min(size.height, size.width) <= kSmallImage};
}

ModelCard read_model(Options& root, Options& data, int typical_side, const PixelFacts& facts) {
  const Size size =
      read_size(data, "image_size",
                {std::min(typical_side, kPapersImageSize),
                 fmt::format("the images' shorter side is typically {} px; at most {}",
                             typical_side, kPapersImageSize)});
  const int shorter = std::min(size.height, size.width);
  const ViewFormat format{size, read_pixels(data, facts), shorter <= kSmallImage};
  Backbone backbone = read_backbone(root.section("backbone"), shorter,
                                    read_normalization(data, format.pixels, facts));
  backbone.image_size = size.height;
  backbone.image_width = size.width;
  backbone.takes_floats = format.pixels.is_deep;
  const auto reduce_to =
      static_cast<int>(data.optional_integer("reduce_to", {1, 65535}).value_or(0));
  return {backbone,
          TransformList(data, "preprocess", default_preprocess(format, typical_side), format),
          {.reduce_to = reduce_to}};
}

ModelCard read_model_card(const Setting& saved) {
  Resolution resolution;
  Options root(saved, resolution);
  Options data = root.section("data");
  return read_model(root, data, kPapersImageSize, {});
}

}  // namespace passl
