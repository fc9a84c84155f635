#include "data/augment/warp.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace passl {
namespace {

// These two give the value at `t` of the way between the two middle samples. Being polynomials in
// `t`, they keep a flat area exactly flat, which matters since the result is rounded down.

double interpolated(const std::array<double, 2>& v, double t) { return v[0] + (v[1] - v[0]) * t; }

/// This is Keys' cubic with a = -1.
double interpolated(const std::array<double, 4>& v, double t) {
  const double cubic = v[1] - v[0] + v[3] - v[2];
  return v[1] + t * (v[2] - v[0] + t * (v[0] - v[1] - cubic + t * cubic));
}

/// The samples around a place on one axis. Those beyond the image repeat its edge.
template <size_t Taps>
struct WarpTaps {
  WarpTaps(double place, int length, size_t stride) {
    const double before = std::floor(place - 0.5);
    fraction = place - 0.5 - before;
    int index = static_cast<int>(before) + 1 - static_cast<int>(Taps / 2);
    for (size_t& offset : offsets) offset = std::clamp(index++, 0, length - 1) * stride;
  }

  std::array<size_t, Taps> offsets{};
  double fraction;
};

template <size_t Taps>
void sample_at(ImageView image, double x, double y, std::span<uint8_t> pixel) {
  const WarpTaps<Taps> across(x, image.size.width, pixel.size());
  const WarpTaps<Taps> down(y, image.size.height, image.stride);
  for (size_t channel = 0; channel < pixel.size(); ++channel) {
    std::array<double, Taps> rows{};
    for (size_t i = 0; i < Taps; ++i) {
      std::array<double, Taps> values{};
      for (size_t j = 0; j < Taps; ++j)
        values[j] = image.pixels[down.offsets[i] + across.offsets[j] + channel];
      rows[i] = interpolated(values, across.fraction);
    }
    pixel[channel] =
        static_cast<uint8_t>(std::clamp(interpolated(rows, down.fraction), 0.0, 255.0));
  }
}

}  // namespace

AffineMap AffineMap::rotation(double degrees, Size size) {
  const double cos = std::cos(degrees * (std::numbers::pi / 180));
  const double sin = std::sin(degrees * (std::numbers::pi / 180));
  const double x = size.width / 2.0;
  const double y = size.height / 2.0;
  return {cos, -sin, sin * y - cos * x + x, sin, cos, -sin * x - cos * y + y};
}

void warp(ImageView image, const AffineMap& source, Interpolation interpolation,
          std::span<const uint8_t> fill, Image& output) {
  output.reshape(image.size, image.type);
  const size_t channels = image.type.channels;
  for (int row = 0; row < image.size.height; ++row) {
    for (int column = 0; column < image.size.width; ++column) {
      const double x =
          source.x_by_x * (column + 0.5) + source.x_by_y * (row + 0.5) + source.x_offset;
      const double y =
          source.y_by_x * (column + 0.5) + source.y_by_y * (row + 0.5) + source.y_offset;
      const std::span<uint8_t> pixel = output.row(row).subspan(column * channels, channels);
      if (x < 0 || x >= image.size.width || y < 0 || y >= image.size.height) {
        std::ranges::copy(fill, pixel.begin());
      } else if (interpolation == Interpolation::bicubic) {
        sample_at<4>(image, x, y, pixel);
      } else {
        sample_at<2>(image, x, y, pixel);
      }
    }
  }
}

}  // namespace passl
