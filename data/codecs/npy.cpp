#include "data/codecs/npy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <sstream>
#include <utility>

#include <fmt/core.h>

#include "core/graph/float16.h"
#include "data/codecs/codecs.h"

namespace passl {
namespace {

/// Returns what follows a key in the Python dictionary that a header is.
std::string_view npy_field(std::string_view header, std::string_view key) {
  const size_t value =
      header.find_first_not_of("'\": ", std::min(header.find(key), header.size()) + key.size());
  if (value == std::string_view::npos) throw BadImage("its NumPy header is damaged");
  return header.substr(value);
}

Shape npy_shape(std::string_view tuple) {
  constexpr int64_t kMostValues = int64_t{1} << 50U;
  std::string text(tuple.substr(0, tuple.find(')')));
  std::ranges::replace_if(text, [](char c) { return c == '(' || c == ',' || c == 'L'; }, ' ');
  std::istringstream numbers(text);
  Shape shape;
  for (int64_t length = 0, values = 1; numbers >> length; values *= length) {
    if (length < 1 || length > kMostValues / values)
      throw BadImage("its array is empty or too large");
    shape.push_back(length);
  }
  if (!numbers.eof()) throw BadImage("its NumPy header is damaged");
  return shape;
}

}  // namespace

NpyHeader::NpyHeader(std::string_view start) {
  const size_t length_bytes = number_at(start, 6, 1) == 1 ? 2 : 4;
  offset_ = static_cast<int64_t>(8 + length_bytes) + number_at(start, 8, length_bytes);
  if (!start.starts_with(kNpyMagic) || std::cmp_greater(offset_, std::min(start.size(), kLongest)))
    throw BadImage("it has no whole NumPy header");
  const std::string_view header = start.substr(8 + length_bytes, offset_ - 8 - length_bytes);
  const std::string_view type = npy_field(header, "descr").substr(0, 4);
  constexpr std::array<std::string_view, 12> kTypes{"b1'", "u1'", "u2'", "u4'", "u8'", "i1'",
                                                    "i2'", "i4'", "i8'", "f2'", "f4'", "f8'"};
  if (std::ranges::count(kTypes, type.substr(1)) == 0)
    throw BadImage("its array does not hold plain integers or floats");
  is_big_endian_ = type[0] == '>';
  kind_ = type[1];
  value_bytes_ = type[2] - '0';
  is_column_major_ = npy_field(header, "fortran_order").starts_with("True");
  shape_ = npy_shape(npy_field(header, "shape"));
}

int64_t NpyHeader::bytes() const { return TensorType{DType::u8, shape_}.elements() * value_bytes_; }

NpyHeader NpyHeader::item() const {
  if (is_column_major_ || shape_.empty())
    throw BadImage("its rows are not stored one after another; save np.ascontiguousarray of it");
  NpyHeader item = *this;
  item.shape_.erase(item.shape_.begin());
  item.offset_ = 0;
  return item;
}

float NpyHeader::value_at(const char* bytes) const {
  uint64_t bits = 0;
  for (int64_t i = 0; i < value_bytes_; ++i)
    bits = bits << 8U | static_cast<uint8_t>(bytes[is_big_endian_ ? i : value_bytes_ - 1 - i]);
  const uint64_t spare = 64 - 8 * value_bytes_;
  switch (kind_) {
    case 'b': return bits != 0 ? 255 : 0;
    case 'u': return static_cast<float>(bits);
    case 'i': return static_cast<float>(static_cast<int64_t>(bits << spare) >> spare);
    default: break;
  }
  if (value_bytes_ == 2) return to_float(std::bit_cast<Float16>(static_cast<uint16_t>(bits)));
  return value_bytes_ == 4 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                           : static_cast<float>(std::bit_cast<double>(bits));
}

void NpyHeader::decode_values(std::string_view bytes, std::span<float> values) const {
  if (std::ssize(bytes) < std::ssize(values) * value_bytes_)
    throw BadImage("its array is cut short");
  if (kind_ == 'f' && value_bytes_ == 4 && !is_big_endian_) {
    std::memcpy(values.data(), bytes.data(), values.size_bytes());
    return;
  }
  for (size_t i = 0; i < values.size(); ++i) values[i] = value_at(&bytes[i * value_bytes_]);
}

ImageView NpyHeader::decode_image(std::string_view file, Image& buffer) const {
  if (shape_.size() != 2 && shape_.size() != 3) {
    throw BadImage(fmt::format(
        "its array has {} axes, and an image has 2 or 3. A stack of images must be the only data",
        shape_.size()));
  }
  Shape sides = shape_;
  sides.resize(3, 1);
  Shape steps = is_column_major_ ? Shape{1, sides[0], sides[0] * sides[1]}
                                 : Shape{sides[1] * sides[2], sides[2], 1};
  const bool has_bands_first =
      shape_.size() == 3 && sides[0] != sides[1] && (sides[1] == sides[2] || sides[0] < sides[2]);
  if (has_bands_first) {
    std::ranges::rotate(sides, sides.begin() + 1);
    std::ranges::rotate(steps, steps.begin() + 1);
  }
  const bool is_plain = (kind_ == 'u' || kind_ == 'b') && value_bytes_ <= 2;
  PixelType type{static_cast<int>(std::min<int64_t>(sides[2], INT32_MAX)),
                 is_plain ? static_cast<Depth>(value_bytes_) : Depth::f32};
  type.has_alpha = type.depth == Depth::u8 && type.channels == 4 && !has_bands_first;
  const Size size = checked_size(sides[0], sides[1], type);
  if (bytes() > std::ssize(file) - offset_) throw BadImage("its array is cut short");
  buffer.reshape(size, type);
  const auto fill = [&]<class T>(T /*kind*/) {
    for (int y = 0; y < size.height; ++y) {
      T* out = buffer.row<T>(y).data();
      for (int64_t x = 0; x < size.width; ++x) {
        for (int64_t c = 0; c < type.channels; ++c) {
          const int64_t index = y * steps[0] + x * steps[1] + c * steps[2];
          *out++ = static_cast<T>(value_at(&file[offset_ + index * value_bytes_]));
        }
      }
    }
  };
  type.depth == Depth::u8 ? fill(uint8_t{})
                          : (type.depth == Depth::u16 ? fill(uint16_t{}) : fill(0.0F));
  return buffer.view();
}

}  // namespace passl
