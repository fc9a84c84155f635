#pragma once

// A minimal writer of the Protocol Buffers wire format, for ONNX models and TensorBoard events.

#include <cstdint>
#include <string>
#include <string_view>

namespace passl {

/// Builds one message, field by field. ONNX and TensorBoard need only these few kinds of field,
/// which takes less code than depending on a library that every package manager would have to
/// supply.
class Proto {
 public:
  Proto& integer(uint32_t field, int64_t value) { return key(field, 0).varint(value); }
  Proto& real(uint32_t field, double value) { return key(field, 1).raw(value); }
  Proto& real(uint32_t field, float value) { return key(field, 5).raw(value); }
  Proto& text(uint32_t field, std::string_view value) {
    key(field, 2).varint(value.size()).bytes_ += value;
    return *this;
  }
  Proto& message(uint32_t field, const Proto& value) { return text(field, value.bytes_); }

  const std::string& bytes() const { return bytes_; }

 private:
  Proto& key(uint32_t field, uint32_t wire_type) { return varint(field << 3U | wire_type); }

  Proto& varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7U) bytes_ += static_cast<char>(value | 0x80U);
    bytes_ += static_cast<char>(value);
    return *this;
  }

  template <class T>
  Proto& raw(T value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    return *this;
  }

  std::string bytes_;
};

}  // namespace passl
