#include "data/color.h"

#include <algorithm>
#include <vector>

namespace passl {
namespace {

struct Rgb {
  float r;
  float g;
  float b;
};

// By value and without branches, unlike std::min and std::max, so that loops vectorise.
float lesser(float a, float b) { return a < b ? a : b; }
float greater(float a, float b) { return a > b ? a : b; }

float luma(Rgb c) { return 0.299F * c.r + 0.587F * c.g + 0.114F * c.b; }

/// Scales each channel's distance from a grey level.
Rgb scale_about(Rgb c, float gray, float factor) {
  const auto scale = [=](float v) { return lesser(greater(gray + (v - gray) * factor, 0), 255); };
  return {scale(c.r), scale(c.g), scale(c.b)};
}

/// To HSV and back, with the hue in sixths of a turn. Value and chroma stay as they are.
Rgb turn_hue(Rgb c, float turns) {
  const float value = greater(c.r, greater(c.g, c.b));
  const float chroma = value - lesser(c.r, lesser(c.g, c.b));
  const float from_green = c.b - c.r + 2 * chroma;
  const float from_blue = c.r - c.g + 4 * chroma;
  const float not_red = value == c.g ? from_green : from_blue;
  const float hue = (value == c.r ? c.g - c.b : not_red) / greater(chroma, 1e-10F) + 6 * turns;
  const auto channel = [=](float phase) {
    const float shifted = hue + phase + 6;  // now positive, so truncation is the floor
    const float k = shifted - 6 * static_cast<float>(static_cast<int>(shifted * (1.0F / 6)));
    return value - chroma * greater(lesser(lesser(k, 4 - k), 1), 0);
  };
  return {channel(5), channel(3), channel(1)};
}

/// An image as three runs of floats, one after the other.
class Planes {
 public:
  void load(ImageView image) {
    size_ = image.size;
    values_.resize(3 * count());
    size_t i = 0;
    for (int y = 0; y < size_.height; ++y) {
      const auto row = image.row(y);
      for (size_t x = 0; x < row.size(); x += 3, ++i) {
        for (size_t c = 0; c < 3; ++c) values_[c * count() + i] = row[x + c];
      }
    }
  }

  void store(Image& image) const {
    image.reshape(size_);
    uint8_t* const bytes = image.row(0).data();
    const float* const values = values_.data();
    for (size_t i = 0, n = count(); i < n; ++i) {
      // Values are within [0, 255], so adding a half and truncating rounds them.
      // NOLINTNEXTLINE(bugprone-incorrect-roundings)
      for (size_t c = 0; c < 3; ++c) bytes[3 * i + c] = static_cast<int>(values[c * n + i] + 0.5F);
    }
  }

  template <class Change>
  void apply(Change change) {
    float* const v = values_.data();
    const size_t n = count();
#pragma omp simd
    for (size_t i = 0; i < n; ++i) {
      const Rgb c = change({v[i], v[n + i], v[2 * n + i]});
      v[i] = c.r;
      v[n + i] = c.g;
      v[2 * n + i] = c.b;
    }
  }

  float mean_luma() const {
    const size_t n = count();
    double total = 0;
    for (size_t i = 0; i < n; ++i) total += luma({values_[i], values_[n + i], values_[2 * n + i]});
    return static_cast<float>(total / static_cast<double>(n));
  }

 private:
  size_t count() const { return static_cast<size_t>(size_.height) * size_.width; }

  Size size_;
  std::vector<float> values_;
};

}  // namespace

void adjust_colors(ImageView image, std::span<const Adjustment> adjustments, Image& output) {
  thread_local Planes planes;
  planes.load(image);
  for (const Adjustment& adjustment : adjustments) {
    const float amount = adjustment.amount;
    if (adjustment.kind == Adjustment::hue) {
      planes.apply([=](Rgb c) { return turn_hue(c, amount); });
    } else if (adjustment.kind == Adjustment::saturation) {
      planes.apply([=](Rgb c) { return scale_about(c, luma(c), amount); });
    } else {
      const float gray = adjustment.kind == Adjustment::contrast ? planes.mean_luma() : 0;
      planes.apply([=](Rgb c) { return scale_about(c, gray, amount); });
    }
  }
  planes.store(output);
}

void to_gray(ImageView image, Image& output) {
  output.reshape(image.size);
  for (int y = 0; y < image.size.height; ++y) {
    const auto in = image.row(y);
    const auto out = output.row(y);
    for (size_t x = 0; x < in.size(); x += 3) {
      // The weights in 16 bits, which gives Pillow's rounding; OpenCV's 15 differ now and then.
      const unsigned scaled = 19595U * in[x] + 38470U * in[x + 1] + 7471U * in[x + 2];
      out[x] = out[x + 1] = out[x + 2] = (scaled + 0x8000U) >> 16U;
    }
  }
}

void solarize(ImageView image, int threshold, Image& output) {
  output.reshape(image.size);
  for (int y = 0; y < image.size.height; ++y) {
    std::ranges::transform(image.row(y), output.row(y).begin(),
                           [=](uint8_t v) { return v >= threshold ? 255 - v : v; });
  }
}

}  // namespace passl
