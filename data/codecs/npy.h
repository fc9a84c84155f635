#pragma once

#include <string_view>

#include "core/graph/tensor_type.h"
#include "data/image.h"

/// Reads arrays of numbers in NumPy's .npy format. Arrays of objects are pickles, and are refused.
namespace passl {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// What a file's header says of its array. Every member function throws BadImage.
class NpyHeader {
 public:
  /// NumPy itself reads no longer header.
  static constexpr size_t kLongest = 10'000 + 12;

  /// `start` is the file, or at least its first kLongest bytes.
  explicit NpyHeader(std::string_view start);

  const Shape& shape() const { return shape_; }

  /// Reads a whole file as one image: [height, width], or that with its bands first or last. They
  /// are the axis that a square leaves over, or else the shorter of the two.
  ImageView decode_image(std::string_view file, Image& buffer) const;

  /// Describes one item along the first axis as if it were a file without a header.
  NpyHeader item() const;
  /// The place and size in the file of that item's bytes.
  int64_t offset_of_item(int64_t index) const { return offset_ + index * item().bytes(); }
  int64_t bytes() const;

  /// Converts the values in `bytes`, which lie in a row.
  void decode_values(std::string_view bytes, std::span<float> values) const;

 private:
  float value_at(const char* bytes) const;

  Shape shape_;
  int64_t offset_ = 0;
  char kind_ = 0;  // NumPy's letter: b, u, i or f
  int64_t value_bytes_ = 0;
  bool is_big_endian_ = false;
  bool is_column_major_ = false;
};

}  // namespace passl
