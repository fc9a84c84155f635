#include "data/inspect/levels.h"

#include <algorithm>
#include <numbers>

namespace passl {
namespace {

/// Removes every copy of the first value if it is a fill, that is, if the gap to the next value is
/// over twice the span of the rest. That span ignores the last 1%, which may be hot pixels.
void strip_fill(std::vector<float>& sorted) {
  const auto rest = std::ranges::find_if(sorted, [&](float x) { return x != sorted.front(); });
  if (rest == sorted.end()) return;
  const float span = std::abs(*(sorted.end() - 1 - (sorted.end() - rest) / 100) - *rest);
  if (span > 0 && std::abs(*rest - sorted.front()) > 2 * span) sorted.erase(sorted.begin(), rest);
}

}  // namespace

std::vector<std::pair<int, int>> spread_pixels(Size size, int64_t most) {
  const int64_t all = int64_t{size.height} * size.width;
  std::vector<std::pair<int, int>> pixels(std::min(all, most));
  for (int64_t i = 0; i < std::ssize(pixels); ++i) {
    // The rows are evenly spaced, and the column advances by the golden ratio.
    const int64_t across = (i * std::llround(std::numbers::phi * 0x1p20)) % (1 << 20);
    pixels[i] = all <= most ? std::pair(i / size.width, i % size.width)
                            : std::pair(i * size.height / most, across * size.width / (1 << 20));
  }
  return pixels;
}

std::vector<float> sorted_values(ImageView image, int64_t most_pixels) {
  std::vector<float> values;
  for (const auto& [y, x] : spread_pixels(image.size, most_pixels)) {
    for (int c = 0; c < image.type.colors(); ++c) {
      const float value = value_in(image, y, static_cast<size_t>(x) * image.type.channels + c);
      if (!is_missing(value, image.type)) values.push_back(value);
    }
  }
  std::ranges::sort(values, std::greater());
  strip_fill(values);
  std::ranges::reverse(values);
  strip_fill(values);
  return values;
}

std::optional<Levels> levels_of(ImageView image) {
  const std::vector<float> values = sorted_values(image, 65536 / (1 + image.type.colors()));
  if (values.empty()) return std::nullopt;
  const size_t outliers =
      std::min(values.size() / 100, 2 * image.type.colors() + values.size() / 1000);
  return Levels{{values[outliers], values[values.size() - 1 - outliers]},
                {values.front(), values.back()}};
}

Interval fit_range(std::vector<Levels> images) {
  const auto is_blank = [](const Levels& each) { return each.extremes.low == each.extremes.high; };
  if (2 * std::ranges::count_if(images, is_blank) < std::ssize(images))
    std::erase_if(images, is_blank);
  std::vector<double> lows;
  std::vector<double> highs;
  for (const Levels& each : images) {
    lows.push_back(each.bulk.low);
    highs.push_back(each.bulk.high);
  }
  std::ranges::sort(lows);
  std::ranges::sort(highs, std::greater());
  const size_t outliers = (images.size() + 50) / 100;
  const Interval bulk{lows.at(outliers), highs.at(outliers)};

  const double reach = bulk.high > bulk.low ? (bulk.high - bulk.low) / 4 : INFINITY;
  Interval range = bulk;
  for (const Levels& each : images) {
    for (const double value :
         {each.bulk.low, each.bulk.high, each.extremes.low, each.extremes.high}) {
      if (value >= bulk.low - reach && value <= bulk.high + reach)
        range = {std::min(range.low, value), std::max(range.high, value)};
    }
  }
  return range.high > range.low
             ? range
             : Interval{range.low, range.low + std::max(1.0, std::abs(range.low))};
}

Interval range_of_bits(double high) {
  double levels = 256;
  while (levels <= high && levels < 65536) levels *= 4;
  return {0, levels - 1};
}

}  // namespace passl
