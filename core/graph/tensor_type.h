#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace passl {

/// `none` marks an optional operand that is absent.
enum class DType : uint8_t { none, u8, i64, bf16, f32, f64, f16 };

size_t size_of(DType dtype);
std::string_view name_of(DType dtype);

enum class Precision : uint8_t { fp64, fp32, bf16, fp16 };

std::string_view name_of(Precision precision);
std::optional<Precision> precision_named(std::string_view name);
/// The type of the backbone's activations, and of what convolutions multiply.
DType activation_type(Precision precision);
/// The type of weights, gradients, statistics and losses that go with activations of this type.
DType master_type(DType activation);

using Shape = std::vector<int64_t>;

/// Tensors are dense and row-major. Images are NHWC and convolution weights OHWI.
struct TensorType {
  DType dtype = DType::none;
  Shape shape;

  bool present() const { return dtype != DType::none; }
  int64_t elements() const;
  size_t bytes() const;
  /// Any tensor is also a matrix: its last dimension by all the others.
  int64_t columns() const { return shape.empty() ? 1 : shape.back(); }
  int64_t rows() const { return elements() / columns(); }

  bool operator==(const TensorType&) const = default;
};

/// For instance "f32[8, 128]".
std::string to_string(const TensorType& type);

/// Host numbers as the bytes of a tensor, and back.
std::vector<std::byte> encode(std::span<const double> values, DType dtype);
std::vector<double> decode(std::span<const std::byte> bytes, DType dtype);

template <class T>
constexpr T ceil_div(T numerator, T denominator) {
  return (numerator + denominator - 1) / denominator;
}

/// Every tensor starts on such a boundary, which suits cache lines and GPU libraries alike.
constexpr size_t kAlignment = 256;
constexpr size_t aligned(size_t bytes) { return ceil_div(bytes, kAlignment) * kAlignment; }

}  // namespace passl
