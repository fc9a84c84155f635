#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <vector>

#include "core/runtime/batch_source.h"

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

  int bottom() const { return top + size.height; }
  int right() const { return left + size.width; }
  bool operator==(const Box&) const = default;
};

struct Interval {
  double low = 0;
  double high = 0;
};

/// The type of a value, numbered by its size in bytes. Packs store these numbers.
enum class Depth : uint8_t { u8 = 1, u16 = 2, f32 = 4 };

/// What each pixel of an image consists of.
struct PixelType {
  int channels = kImageChannels;
  Depth depth = Depth::u8;
  bool has_alpha = false;  // as the last of the channels
  int32_t no_data = -1;    // the integer that marks a missing value, if any. Floats use NaN

  int colors() const { return channels - (has_alpha ? 1 : 0); }
  size_t bytes() const { return channels * static_cast<size_t>(depth); }
  bool operator==(const PixelType&) const = default;
};

/// Interleaved pixels that something else owns.
struct ImageView {
  const uint8_t* pixels = nullptr;
  Size size;
  size_t stride = 0;  // bytes from one row to the next
  PixelType type{};

  template <class T = uint8_t>
  std::span<const T> row(int y) const {
    return {reinterpret_cast<const T*>(pixels + y * stride), size.width * type.bytes() / sizeof(T)};
  }
  ImageView crop(Box box) const {
    return {pixels + box.top * stride + box.left * type.bytes(), box.size, stride, type};
  }
  size_t bytes() const { return size.height * (size.width * type.bytes()); }
};

/// Owns such pixels. Reshaping keeps the memory, so a reused image soon stops allocating.
class Image {
 public:
  /// The content is then unspecified.
  void reshape(Size size, PixelType type = {}) {
    size_ = size;
    type_ = type;
    if (pixels_.size() < size.height * stride()) pixels_.resize(size.height * stride());
  }

  template <class T = uint8_t>
  std::span<T> row(int y) {
    return {reinterpret_cast<T*>(pixels_.data() + y * stride()), stride() / sizeof(T)};
  }
  ImageView view() const { return {pixels_.data(), size_, stride(), type_}; }

 private:
  size_t stride() const { return size_.width * type_.bytes(); }

  Size size_;
  PixelType type_;
  std::vector<uint8_t> pixels_;
};

/// A part of an image, and where in the whole it lies.
struct Picture {
  explicit Picture(ImageView whole) : pixels(whole), size(whole.size) {}
  Picture(ImageView part, Size whole, int first_row, int first_column)
      : pixels(part), size(whole), top(first_row), left(first_column) {}

  /// `box` is in the whole image's coordinates, and within the part.
  ImageView crop(Box box) const { return pixels.crop({box.top - top, box.left - left, box.size}); }

  ImageView pixels;
  Size size;
  int top = 0;
  int left = 0;
};

}  // namespace passl
