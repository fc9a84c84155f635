#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "data/image.h"

/// Where the values of 16-bit and float images lie.
namespace passl {

/// A value of any depth. `index` counts values from the start of the row.
inline float value_in(const ImageView& image, int y, size_t index) {
  if (image.type.depth == Depth::u8) return image.row(y)[index];
  return image.type.depth == Depth::u16 ? static_cast<float>(image.row<uint16_t>(y)[index])
                                        : image.row<float>(y)[index];
}

/// Whether a value marks missing data: by the file's tag, or as maps usually do without one.
inline bool is_missing(float value, const PixelType& type) {
  if (type.depth != Depth::f32) return value == static_cast<float>(type.no_data);
  return !(std::abs(value) < 1e30F) || value == -9999 || value == -32768;
}

/// Up to `most` pixels, spread over the image without a pattern, as their rows and columns.
std::vector<std::pair<int, int>> spread_pixels(Size size, int64_t most);

/// The colour values of those pixels, in rising order. It leaves out missing ones, and a fill such
/// as the border of a scan: a single value that lies far from all the others.
std::vector<float> sorted_values(ImageView image, int64_t most_pixels);

/// Of one image.
struct Levels {
  Interval bulk;  // without the few most extreme values, which may be hot or dead pixels
  Interval extremes;
};

/// Nothing if all its values are missing.
std::optional<Levels> levels_of(ImageView image);

/// A range that holds the bulk of all but the odd image, and the extremes that lie near it. Adding
/// a constant to all the values adds it to the range.
Interval fit_range(std::vector<Levels> images);

/// 0 to the largest value of the usual depth (8, 10, 12, 14 or 16 bits) that first holds `high`.
Interval range_of_bits(double high);

}  // namespace passl
