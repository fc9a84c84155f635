#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <vector>

#include "core/runtime/batch_source.h"

/// The types that hold decoded pixels, and those that describe their size and layout.
namespace passl {

/// Thrown when one image cannot be used. The message gives the reason but not the image's name,
/// which the code that catches it adds.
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

/// The type of one channel's value. Each enumerator is that type's size in bytes, and packs store
/// these numbers.
enum class Depth : uint8_t { u8 = 1, u16 = 2, f32 = 4 };

/// The layout of one pixel. The default is 8-bit RGB.
struct PixelType {
  int channels = kImageChannels;
  Depth depth = Depth::u8;
  bool has_alpha = false;  // whether the last channel is alpha
  int32_t no_data = -1;    // the integer that marks a missing value, or -1. Floats use NaN

  int colors() const { return channels - (has_alpha ? 1 : 0); }
  size_t bytes() const { return channels * static_cast<size_t>(depth); }
  bool operator==(const PixelType&) const = default;
};

/// A view of pixels that something else owns, laid out as [height, width, channels].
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

/// Owns pixels that are laid out as [height, width, channels]. Reshaping keeps the memory, so an
/// image that is reused soon stops allocating.
class Image {
 public:
  /// Sets the size and type, and leaves the pixels unspecified.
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

/// A decoded part of an image, and where it lies in the whole. A JPEG decoder can skip what no crop
/// needs.
struct Picture {
  explicit Picture(ImageView whole) : pixels(whole), size(whole.size) {}
  Picture(ImageView part, Size whole, int first_row, int first_column)
      : pixels(part), size(whole), top(first_row), left(first_column) {}

  /// Returns the pixels of `box`, which is given in the whole image's coordinates and must lie
  /// within the part.
  ImageView crop(Box box) const { return pixels.crop({box.top - top, box.left - left, box.size}); }

  ImageView pixels;
  Size size;  // the size of the whole image
  int top = 0;
  int left = 0;
};

}  // namespace passl
