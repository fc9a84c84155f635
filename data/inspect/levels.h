#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "data/image.h"

/// Measures the range of values in 16-bit and float images, in order to map them to [0, 1].
namespace passl {

/// Reads one value at any depth. `index` counts values, not pixels, from the start of the row.
inline float value_in(const ImageView& image, int y, size_t index) {
  if (image.type.depth == Depth::u8) return image.row(y)[index];
  return image.type.depth == Depth::u16 ? static_cast<float>(image.row<uint16_t>(y)[index])
                                        : image.row<float>(y)[index];
}

/// Whether a value marks missing data. Integers are compared with the file's no-data value. Floats
/// are missing if they are NaN, huge, or one of the usual markers of geographic rasters.
inline bool is_missing(float value, const PixelType& type) {
  if (type.depth != Depth::f32) return value == static_cast<float>(type.no_data);
  return !(std::abs(value) < 1e30F) || value == -9999 || value == -32768;
}

/// Returns the (row, column) of up to `most` pixels, which are spread over the image without
/// forming a grid.
std::vector<std::pair<int, int>> spread_pixels(Size size, int64_t most);

/// Returns the colour values of a sample of pixels, in ascending order. It leaves out missing
/// values, and also a fill, which is a single value far from all the others, such as the border of
/// a scan.
std::vector<float> sorted_values(ImageView image, int64_t most_pixels);

/// The range of the values in one image.
struct Levels {
  Interval bulk;  // without the few most extreme values, which may be hot or dead pixels
  Interval extremes;
};

/// Returns nothing if all the image's values are missing.
std::optional<Levels> levels_of(ImageView image);

/// Returns a range that holds the bulk of every image, except about one in a hundred at each end,
/// and also the extremes that lie near it. Adding a constant to all the values shifts the range by
/// that constant.
Interval fit_range(std::vector<Levels> images);

/// Returns the full range of the smallest usual bit depth (8, 10, 12, 14 or 16) that holds `high`,
/// such as 0 to 4095.
Interval range_of_bits(double high);

}  // namespace passl
