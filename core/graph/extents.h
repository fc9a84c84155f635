#pragma once

// Names for the four dimensions of a batch of images or of a convolution's weight.

#include <cstdint>

#include "core/graph/tensor_type.h"

namespace passl {

/// The sizes of an NHWC or OHWI tensor. A matrix counts as a batch of 1x1 images, and any other
/// rank is an error.
struct Extents {
  explicit Extents(const TensorType& type);

  constexpr int64_t pixels() const { return height * width; }
  constexpr int64_t index(int64_t image, int64_t row, int64_t column, int64_t channel = 0) const {
    return ((image * height + row) * width + column) * channels + channel;
  }

  int64_t count;
  int64_t height;
  int64_t width;
  int64_t channels;
};

}  // namespace passl
