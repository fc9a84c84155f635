#include "data/augment/rand_augment.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "data/augment/color.h"
#include "data/augment/warp.h"
#include "data/codecs/pixels.h"

namespace passl {
namespace {

using ByteTable = std::array<uint8_t, 256>;
using Histogram = std::array<int64_t, 256>;

/// Tabulates a function of a byte. Its values are clipped, and then rounded down.
template <class Function>
ByteTable table_of(Function function) {
  ByteTable table{};
  for (int value = 0; value < 256; ++value)
    table[value] = static_cast<uint8_t>(std::clamp<double>(function(value), 0, 255));
  return table;
}

/// Sends each channel through the table that `table_for` gives for it.
template <class Tables>
void look_up(ImageView image, Image& output, Tables table_for) {
  output.reshape(image.size, image.type);
  const size_t channels = image.type.channels;
  for (size_t channel = 0; channel < channels; ++channel) {
    const ByteTable table = table_for(channel);
    for (int y = 0; y < image.size.height; ++y) {
      const std::span<const uint8_t> in = image.row(y);
      const std::span<uint8_t> out = output.row(y);
      for (size_t i = channel; i < in.size(); i += channels) out[i] = table[in[i]];
    }
  }
}

Histogram histogram_of(ImageView image, size_t channel) {
  Histogram counts{};
  for (int y = 0; y < image.size.height; ++y) {
    const std::span<const uint8_t> row = image.row(y);
    for (size_t i = channel; i < row.size(); i += image.type.channels) ++counts[row[i]];
  }
  return counts;
}

/// Returns the darkest and the brightest value that occur.
std::pair<int, int> ends_of(const Histogram& counts) {
  int low = 0;
  int high = 255;
  while (low < high && counts[low] == 0) ++low;
  while (low < high && counts[high] == 0) --high;
  return {low, high};
}

ByteTable stretching_table(const Histogram& counts) {
  const std::pair<int, int> ends = ends_of(counts);
  if (ends.first == ends.second) return table_of([](int value) { return value; });
  const double scale = 255.0 / (ends.second - ends.first);
  const double offset = -ends.first * scale;
  return table_of([=](int value) { return value * scale + offset; });
}

/// The brightest value does not count towards the share that each level should get.
ByteTable equalizing_table(const Histogram& counts) {
  Histogram darker{};
  std::exclusive_scan(counts.begin(), counts.end(), darker.begin(), int64_t{0});
  const int64_t share = darker[ends_of(counts).second] / 255;
  return table_of([&](int value) {
    const int64_t level = share == 0 ? value : (darker[value] + share / 2) / share;
    return static_cast<double>(level);
  });
}

/// Goes from `plain` towards `value`, and beyond it if `factor` is above 1.
float enhanced(int plain, int value, float factor) {
  return std::clamp(static_cast<float>(plain) + factor * static_cast<float>(value - plain), 0.0F,
                    255.0F);
}

/// `plain` holds the image without the quality that is to be enhanced, and gets the result.
void enhance(ImageView image, float factor, Image& plain) {
  for (int y = 0; y < image.size.height; ++y) {
    const std::span<uint8_t> row = plain.row(y);
    std::ranges::transform(row, image.row(y), row.begin(), [=](uint8_t from, uint8_t to) {
      return static_cast<uint8_t>(enhanced(from, to, factor));
    });
  }
}

int mean_gray_of(ImageView image, Image& buffer) {
  to_gray(image, buffer);
  const Histogram counts = histogram_of(buffer.view(), 0);
  int64_t total = 0;
  for (int value = 0; value < 256; ++value) total += value * counts[value];
  const int64_t pixels = int64_t{image.size.height} * image.size.width;
  return static_cast<int>((2 * total + pixels) / (2 * pixels));
}

/// Averages each pixel, at a weight of 5, with its eight neighbours. The border stays as it is.
void smooth(ImageView image, Image& output) {
  copy_image(image, output);
  const size_t step = image.type.channels;
  for (int y = 1; y + 1 < image.size.height; ++y) {
    const std::array rows{image.row(y - 1), image.row(y), image.row(y + 1)};
    const std::span<uint8_t> out = output.row(y);
    for (size_t i = step; i + step < out.size(); ++i) {
      int total = 4 * rows[1][i];
      for (const std::span<const uint8_t> row : rows)
        total += row[i - step] + row[i] + row[i + step];
      out[i] = static_cast<uint8_t>((total + 6) / 13);
    }
  }
}

}  // namespace

void RandAugment::operator()(ImageView image, const Random& random, Image& output) const {
  thread_local Image previous;
  copy_image(image, output);
  for (int64_t index = 0; index < count; ++index) {
    Random draws = random.at(index);
    const auto operation = static_cast<Operation>(draws.below(kOperations));
    if (!draws.chance(0.5)) continue;
    std::array<double, 1> noise{};
    draws.fill_normal(noise, magnitude_deviation);
    const double level = std::clamp(magnitude + noise[0], 0.0, kLargestMagnitude);
    std::swap(previous, output);
    apply(operation, draws.chance(0.5) ? -level : level, previous.view(), output);
  }
}

void RandAugment::apply(Operation operation, double level, ImageView image, Image& output) const {
  const double share = level / kLargestMagnitude;
  const auto up_to = [&](int most) { return static_cast<int>(std::abs(share) * most); };
  const auto factor = static_cast<float>(1 + share * 0.9);
  const auto map_values = [&](auto function) {
    look_up(image, output, [table = table_of(function)](size_t /*channel*/) { return table; });
  };
  const auto map_channels = [&](ByteTable (*table)(const Histogram&)) {
    look_up(image, output, [&](size_t channel) { return table(histogram_of(image, channel)); });
  };
  const auto move = [&](const AffineMap& source) {
    warp(image, source, interpolation, fill, output);
  };

  switch (operation) {
    case auto_contrast: return map_channels(stretching_table);
    case equalize: return map_channels(equalizing_table);
    case invert: return map_values([](int value) { return 255 - value; });
    case posterize:
      return map_values([step = 16U << static_cast<unsigned>(up_to(4))](unsigned value) {
        return value - value % step;
      });
    case solarize:
      return map_values(
          [from = 256 - up_to(256)](int value) { return value < from ? value : 255 - value; });
    case solarize_add:
      return map_values(
          [gain = up_to(110)](int value) { return value < 128 ? value + gain : value; });
    case brightness: return map_values([=](int value) { return enhanced(0, value, factor); });
    case contrast:
      return map_values([=, gray = mean_gray_of(image, output)](int value) {
        return enhanced(gray, value, factor);
      });
    case color: to_gray(image, output); return enhance(image, factor, output);
    case sharpness: smooth(image, output); return enhance(image, factor, output);
    case rotate: return move(AffineMap::rotation(share * 30, image.size));
    case shear_x: return move({.x_by_y = share * 0.3});
    case shear_y: return move({.y_by_x = share * 0.3});
    case translate_x: return move({.x_offset = share * 0.45 * image.size.width});
    case translate_y: return move({.y_offset = share * 0.45 * image.size.height});
  }
}

}  // namespace passl
