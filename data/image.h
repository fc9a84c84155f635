#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <vector>

#include "core/batch_source.h"

namespace passl {

/// One image cannot be used. The message says why, and leaves naming it to the catcher.
class BadImage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Size {
  int height = 0;
  int width = 0;

  bool operator==(const Size&) const = default;
};

struct Box {
  int top = 0;
  int left = 0;
  Size size;

  bool operator==(const Box&) const = default;
};

/// Interleaved 8-bit RGB pixels that something else owns.
struct ImageView {
  const uint8_t* pixels = nullptr;
  Size size;
  size_t stride = 0;  // bytes from one row to the next

  std::span<const uint8_t> row(int y) const {
    return {pixels + y * stride, static_cast<size_t>(size.width * kImageChannels)};
  }
  ImageView crop(Box box) const {
    return {pixels + box.top * stride + box.left * kImageChannels, box.size, stride};
  }
};

/// Owns such pixels. Reshaping keeps the memory, so a reused image soon stops allocating.
class Image {
 public:
  /// The content is then unspecified.
  void reshape(Size size) {
    size_ = size;
    if (pixels_.size() < size.height * stride()) pixels_.resize(size.height * stride());
  }

  std::span<uint8_t> row(int y) { return {pixels_.data() + y * stride(), stride()}; }
  ImageView view() const { return {pixels_.data(), size_, stride()}; }

 private:
  size_t stride() const { return size_.width * kImageChannels; }

  Size size_;
  std::vector<uint8_t> pixels_;
};

}  // namespace passl
