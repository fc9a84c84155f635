#include "data/augment/noise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "data/codecs/pixels.h"

namespace passl {
namespace {

constexpr unsigned kTableBits = 12;
using Quantiles = std::array<float, 1U << kTableBits>;

/// Returns evenly spaced quantiles of the normal distribution. Picking one at random is ten times
/// as fast as an exact draw, and loses only the tails beyond 3.7 standard deviations.
const Quantiles& quantiles() {
  static const Quantiles table = [] {
    Quantiles made{};
    for (size_t i = 0; i < made.size(); ++i) {
      const double share = (static_cast<double>(i) + 0.5) / made.size();
      double x = 0;
      for (int halving = 0; halving < 20; ++halving) {
        x += std::ldexp(std::erfc(-x / std::numbers::sqrt2) / 2 < share ? 2 : -2, -halving);
      }
      made[i] = static_cast<float>(x);
    }
    return made;
  }();
  return table;
}

/// Draws from the standard normal distribution, with five draws from each 64 random bits.
class QuickNormal {
 public:
  explicit QuickNormal(Random& random) : random_(random) {}

  float operator()() {
    if (left_-- == 0) {
      bits_ = random_.bits();
      left_ = 64 / kTableBits - 1;
    }
    const float value = table_[bits_ % table_.size()];
    bits_ >>= kTableBits;
    return value;
  }

 private:
  const Quantiles& table_ = quantiles();
  Random& random_;
  uint64_t bits_ = 0;
  unsigned left_ = 0;
};

}  // namespace

void add_noise(ImageView image, double deviation, Random& random, Image& output) {
  QuickNormal normal(random);
  const auto noisy = [&](float value, float white) {
    const float noise = normal() * static_cast<float>(deviation) * white;
    return std::clamp(value + noise, 0.0F, white);
  };
  output.reshape(image.size, image.type);
  for (int y = 0; y < image.size.height; ++y) {
    if (image.type.depth == Depth::u8) {
      std::ranges::transform(image.row(y), output.row(y).begin(),
                             [&](uint8_t value) { return std::lrint(noisy(value, 255)); });
    } else {
      std::ranges::transform(image.row<float>(y), output.row<float>(y).begin(),
                             [&](float value) { return noisy(value, 1); });
    }
  }
}

std::optional<Box> random_erased_box(Size size, Interval area, Interval ratio, Random& random) {
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double pixels = random.uniform(area.low, area.high) * size.height * size.width;
    const double aspect = std::exp(random.uniform(std::log(ratio.low), std::log(ratio.high)));
    const double height = std::nearbyint(std::sqrt(pixels * aspect));
    const double width = std::nearbyint(std::sqrt(pixels / aspect));
    if (height >= size.height || width >= size.width) continue;
    const Size box{static_cast<int>(height), static_cast<int>(width)};
    return Box{static_cast<int>(random.below(size.height - box.height + 1)),
               static_cast<int>(random.below(size.width - box.width + 1)), box};
  }
  return std::nullopt;
}

void erase(ImageView image, Box box, const Filling& filling, Random& random, Image& output) {
  copy_image(image, output);
  QuickNormal normal(random);
  const size_t channels = image.type.channels;
  for (int y = box.top; y < box.bottom(); ++y) {
    for (size_t i = box.left * channels; i < box.right() * channels; ++i) {
      double level = filling.levels[i % channels];
      if (!filling.noise.empty())
        level = std::clamp(level + filling.noise[i % channels] * normal(), 0.0, 1.0);
      if (image.type.depth == Depth::u8) {
        output.row(y)[i] = static_cast<uint8_t>(std::lrint(255 * level));
      } else {
        output.row<float>(y)[i] = static_cast<float>(level);
      }
    }
  }
}

}  // namespace passl
