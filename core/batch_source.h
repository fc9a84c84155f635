#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace passl {

/// Images are 8-bit RGB from the decoder to the device.
constexpr int64_t kImageChannels = 3;

/// Marks a row of a batch that holds no image.
constexpr int64_t kNoSample = -1;

struct Batch {
  /// For each view, the bytes of [rows, size, size, channels].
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
