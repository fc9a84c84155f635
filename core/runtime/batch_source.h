#pragma once

// The interface through which a trainer receives batches, so that it need not depend on the loader.

#include <cstdint>
#include <span>
#include <vector>

namespace passl {

/// The channels of an RGB image, which is what a model takes unless its recipe says otherwise.
constexpr int64_t kImageChannels = 3;

/// The number of full-size views of an image. Any further views are multi-crop's small local ones.
constexpr int64_t kFullViews = 2;

/// Marks a row of a batch that holds no image.
constexpr int64_t kNoSample = -1;

struct Batch {
  /// The batch's arrays as raw bytes, in this order:
  /// 1. the pixels of each view, [rows, height, width, channels], as bytes or floats;
  /// 2. if they were requested, the crop boxes of each view, [rows, 4] floats;
  /// 3. if the device augments colours, each view's matrix of settings for op::ColorAugment;
  /// 4. if they were requested, the labels, [rows] floats.
  std::vector<std::vector<uint8_t>> views;
  /// The index in the dataset of each row's image, or kNoSample.
  std::vector<int64_t> samples;
};

class BatchSource {
 public:
  virtual ~BatchSource() = default;

  /// Waits for the next batch, which stays valid until the next call.
  virtual const Batch& next() = 0;
};

}  // namespace passl
