#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace passl {

/// Of RGB, which is what a model takes unless its recipe says otherwise.
constexpr int64_t kImageChannels = 3;

/// Any further views are multi-crop's local ones.
constexpr int64_t kFullViews = 2;

/// Marks a row of a batch that holds no image.
constexpr int64_t kNoSample = -1;

struct Batch {
  /// For each view, [rows, height, width, channels] as bytes or floats. If crop boxes were asked
  /// for, each view's [rows, 4] floats follow the last view, and then any settings for
  /// op::ColorAugment, a matrix for each view. Labels come last, as [rows] floats.
  std::vector<std::vector<uint8_t>> views;
  /// For each row, the image's index in its dataset.
  std::vector<int64_t> samples;
};

class BatchSource {
 public:
  virtual ~BatchSource() = default;

  /// Waits for the next batch, which stays valid until the next call.
  virtual const Batch& next() = 0;
};

}  // namespace passl
