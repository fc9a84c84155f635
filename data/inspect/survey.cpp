#include "data/inspect/survey.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/support/error.h"
#include "core/support/random.h"
#include "core/support/text.h"
#include "data/codecs/alpha.h"
#include "data/inspect/levels.h"

namespace passl {
namespace {

constexpr int64_t kFew = 32;
constexpr int64_t kMany = 256;

/// Calls `visit` with the pixels and index of each readable image in a sample of `count`. Returns
/// the unreadable ones.
template <class Visit>
Counted sample(const Dataset& dataset, int64_t count, const Visit& visit) {
  count = std::min(dataset.size(), count);
  Counted faults;
  Image buffer;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t index = Random(0).permuted(i, dataset.size());
    try {
      visit(dataset.fetch(index, {}, buffer).pixels, index);
    } catch (const BadImage& bad) {
      faults = {faults.count + 1, fmt::format("{} ({})", dataset.name(index), bad.what())};
    }
  }
  if (2 * faults.count > count) {
    reject("most of the images cannot be read: {} of the {} tried, among them {}. Check the data.",
           faults.count, count, faults.example);
  }
  return faults;
}

double to_four_digits(double value) { return std::stod(fmt::format("{:.4g}", value)); }

/// Counts the channels that hold data. GDAL and tifffile mark a fourth band, such as near infrared,
/// as alpha unless they are told not to.
int bands_of(ImageView image, const std::string& name) {
  const std::string ending = lowercase(name.substr(name.rfind('.') + 1, 3));
  const bool is_measurement = image.type.depth != Depth::u8 || ending == "tif" || ending == "npy";
  return image.type.has_alpha && is_measurement && use_of_alpha(image) == AlphaUse::band
             ? image.type.channels
             : image.type.colors();
}

double width_of(Interval range) { return range.high - range.low; }

/// Returns `usual` if the fitted range lies within it and covers at least a quarter of it.
/// Otherwise returns the fitted range.
Interval unless_wasteful(Interval usual, Interval fitted) {
  if (fitted.low >= usual.low && fitted.high <= usual.high &&
      4 * width_of(fitted) >= width_of(usual))
    return usual;
  const auto shortest = [](double value) {
    return std::stod(fmt::format("{}", static_cast<float>(value)));
  };
  return {shortest(fitted.low), shortest(fitted.high)};
}

/// Sets the survey's ranges. If there are 8-bit images too, the 16-bit ones get the full range of
/// their bit depth, so that both kinds look alike.
void fit_ranges(std::map<Depth, std::vector<Levels>> levels, bool has_bytes, Survey& survey) {
  std::vector<Levels>& integers = levels[Depth::u16];
  std::vector<Levels>& floats = levels[Depth::f32];
  if (!integers.empty()) {
    const Interval fitted = fit_range(integers);
    survey.range = has_bytes ? unless_wasteful(range_of_bits(fitted.high), fitted) : fitted;
  }
  if (floats.empty()) return;
  const Interval own = unless_wasteful({0, 1}, fit_range(floats));
  const Interval other = survey.range.value_or(own);
  const Interval both{std::min(own.low, other.low), std::max(own.high, other.high)};
  const bool share_a_scale = width_of(both) <= 4 * std::min(width_of(own), width_of(other));
  share_a_scale ? survey.range = both : survey.float_range = own;
}

}  // namespace

Survey survey(const Dataset& dataset) {
  std::vector<int> sides;
  std::map<int, int> channel_votes;
  size_t deep = 0;
  double bytes = 0;
  Survey found{.tried = std::min(kFew, dataset.size())};
  found.unreadable = sample(dataset, kFew, [&](ImageView image, int64_t index) {
    sides.push_back(std::min(image.size.height, image.size.width));
    ++channel_votes[bands_of(image, dataset.name(index))];
    deep += image.type.depth != Depth::u8 ? 1 : 0;
    bytes += static_cast<double>(image.bytes());
  });
  std::ranges::sort(sides);
  found.typical_side = sides[sides.size() / 2];
  found.channels =
      std::ranges::max_element(channel_votes, {}, &std::pair<const int, int>::second)->first;
  found.is_deep = 2 * deep > sides.size();
  found.mean_bytes = bytes / static_cast<double>(sides.size());
  if (deep == 0 && found.unreadable.count == 0) return found;

  std::map<Depth, std::vector<Levels>> levels;
  bool has_bytes = false;
  found.tried = std::min(kMany, dataset.size());
  found.unreadable = sample(dataset, kMany, [&](ImageView image, int64_t /*index*/) {
    has_bytes |= image.type.depth == Depth::u8;
    if (image.type.depth == Depth::u8) return;
    if (const std::optional<Levels> own = levels_of(image))
      levels[image.type.depth].push_back(*own);
  });
  fit_ranges(std::move(levels), has_bytes, found);
  return found;
}

PixelLosses sample_losses(const Dataset& dataset, const PixelFormat& format) {
  const Tally tally(dataset, format);
  sample(tally, kMany, [](ImageView /*image*/, int64_t /*index*/) {});
  return tally.losses();
}

ChannelStatistics measure_channels(const Dataset& dataset, const PixelFormat& format) {
  const size_t channels = format.channels;
  std::vector<double> sums(channels);
  std::vector<double> squares(channels);
  std::vector<double> weights(channels);
  PixelFormat floats = format;
  floats.is_deep = true;
  Image buffer;
  sample(dataset, kMany, [&](ImageView stored, int64_t /*index*/) {
    const ImageView image = conform(stored, floats, buffer);
    const double weight = 1.0 / image.size.height / image.size.width;
    const size_t bands = stored.type.channels;
    for (int y = 0; y < image.size.height; ++y) {
      const auto row = image.row<float>(y);
      for (size_t x = 0; x < static_cast<size_t>(image.size.width); ++x) {
        for (size_t c = 0; c < channels; ++c) {
          const size_t band = stored.type.colors() == 1 && channels != bands ? 0 : c;
          if (is_missing(value_in(stored, y, x * bands + band), stored.type)) continue;
          const double value = row[x * channels + c];
          weights[c] += weight;
          sums[c] += weight * value;
          squares[c] += weight * value * value;
        }
      }
    }
  });
  ChannelStatistics found;
  for (size_t c = 0; c < channels; ++c) {
    const double images = std::max(weights[c], 1e-30);
    const double mean = sums[c] / images;
    const double deviation = std::sqrt(std::max(0.0, squares[c] / images - mean * mean));
    found.mean.push_back(to_four_digits(std::clamp(mean, 0.0, 1.0)));
    // A constant band gets a deviation of 1, so that normalising does not amplify its rounding
    // errors.
    found.deviation.push_back(deviation < 1e-5 ? 1 : to_four_digits(std::min(deviation, 1.0)));
  }
  return found;
}

}  // namespace passl
