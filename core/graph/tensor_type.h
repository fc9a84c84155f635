#pragma once

// Element types, shapes and precisions, and conversion between numbers and the bytes of a tensor.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace passl {

/// The type of a tensor's elements. `none` marks an optional operand that is absent.
enum class DType : uint8_t { none, u8, i64, bf16, f32, f64, f16 };

size_t size_of(DType dtype);
std::string_view name_of(DType dtype);

/// A recipe's `precision`, which decides the two element types below.
enum class Precision : uint8_t { fp64, fp32, bf16, fp16 };

std::string_view name_of(Precision precision);
std::optional<Precision> precision_named(std::string_view name);
/// Returns the type of the backbone's activations, which is also the type that convolutions
/// multiply.
DType activation_type(Precision precision);
/// Returns the "master" type that goes with activations of this type. Weights, their gradients,
/// statistics and losses have it: fp64 for fp64, and otherwise fp32.
DType master_type(DType activation);

using Shape = std::vector<int64_t>;

/// Tensors are dense and row-major. Images are NHWC and convolution weights OHWI.
struct TensorType {
  DType dtype = DType::none;
  Shape shape;

  bool present() const { return dtype != DType::none; }
  int64_t elements() const;
  size_t bytes() const;
  /// Any tensor can be viewed as a matrix. The last dimension gives the columns, and all the others
  /// together give the rows.
  int64_t columns() const { return shape.empty() ? 1 : shape.back(); }
  int64_t rows() const { return elements() / columns(); }

  bool operator==(const TensorType&) const = default;
};

/// Formats a type as in "f32[8, 128]".
std::string to_string(const TensorType& type);

/// These two convert host numbers to the bytes of a tensor, and back.
std::vector<std::byte> encode(std::span<const double> values, DType dtype);
std::vector<double> decode(std::span<const std::byte> bytes, DType dtype);

template <class T>
constexpr T ceil_div(T numerator, T denominator) {
  return (numerator + denominator - 1) / denominator;
}

/// Every tensor starts at a multiple of this many bytes, which suits both cache lines and GPU
/// libraries.
constexpr size_t kAlignment = 256;
constexpr size_t aligned(size_t bytes) { return ceil_div(bytes, kAlignment) * kAlignment; }

}  // namespace passl
