// The images that a backbone takes: their size, their type and their normalisation.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace passl {

/// Images whose shorter side is at most this many pixels get less downsampling in the backbone and
/// gentler augmentation, unless the recipe says otherwise.
constexpr int64_t kSmallImage = 64;

/// The mean and the standard deviation of each channel, on a scale of 0 to 1.
struct Normalization {
  std::vector<double> mean;
  std::vector<double> deviation;
};

struct InputFormat {
  int64_t height = 224;
  int64_t width = height;
  Normalization normalization{.mean = {0, 0, 0}, .deviation = {1, 1, 1}};
  /// Whether pixels arrive as floats from 0 to 1. Otherwise they arrive as bytes.
  bool takes_floats = false;

  int64_t channels() const { return std::ssize(normalization.mean); }
  bool is_small() const { return std::min(height, width) <= kSmallImage; }
};

}  // namespace passl
