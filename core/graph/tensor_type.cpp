#include "core/graph/tensor_type.h"

#include <array>
#include <cstring>
#include <functional>
#include <numeric>
#include <type_traits>

#include "core/graph/float16.h"
#include "core/support/error.h"

namespace passl {
namespace {

template <class T>
constexpr bool kIs16Bit = std::is_same_v<T, BFloat16> || std::is_same_v<T, Float16>;

/// Calls `action` with a zero of the C++ type that `dtype` names.
template <class Action>
void with_type(DType dtype, const Action& action) {
  switch (dtype) {
    case DType::u8: return action(uint8_t{});
    case DType::i64: return action(int64_t{});
    case DType::bf16: return action(BFloat16{});
    case DType::f32: return action(float{});
    case DType::f64: return action(double{});
    case DType::f16: return action(Float16{});
    case DType::none: return;
  }
}

}  // namespace

size_t size_of(DType dtype) {
  size_t size = 0;
  with_type(dtype, [&](auto zero) { size = sizeof(zero); });
  return size;
}

std::string_view name_of(DType dtype) {
  constexpr std::array kNames{"none", "u8", "i64", "bf16", "f32", "f64", "f16"};
  return kNames.at(static_cast<size_t>(dtype));
}

std::string_view name_of(Precision precision) {
  constexpr std::array kNames{"fp64", "fp32", "bf16", "fp16"};
  return kNames.at(static_cast<size_t>(precision));
}

std::optional<Precision> precision_named(std::string_view name) {
  for (const Precision precision :
       {Precision::fp64, Precision::fp32, Precision::bf16, Precision::fp16}) {
    if (name_of(precision) == name) return precision;
  }
  return std::nullopt;
}

DType activation_type(Precision precision) {
  constexpr std::array kTypes{DType::f64, DType::f32, DType::bf16, DType::f16};
  return kTypes.at(static_cast<size_t>(precision));
}

DType master_type(DType activation) { return activation == DType::f64 ? DType::f64 : DType::f32; }

int64_t TensorType::elements() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

size_t TensorType::bytes() const { return static_cast<size_t>(elements()) * size_of(dtype); }

std::string to_string(const TensorType& type) {
  std::string sizes;
  for (const int64_t size : type.shape) sizes += (sizes.empty() ? "" : ", ") + std::to_string(size);
  return fmt::format("{}[{}]", name_of(type.dtype), sizes);
}

std::vector<std::byte> encode(std::span<const double> values, DType dtype) {
  std::vector<std::byte> bytes(values.size() * size_of(dtype));
  with_type(dtype, [&]<class T>(T element) {
    for (size_t i = 0; i < values.size(); ++i) {
      if constexpr (kIs16Bit<T>) {
        element = from_float<T>(static_cast<float>(values[i]));
      } else {
        element = static_cast<T>(values[i]);
      }
      std::memcpy(&bytes[i * sizeof(T)], &element, sizeof(T));
    }
  });
  return bytes;
}

std::vector<double> decode(std::span<const std::byte> bytes, DType dtype) {
  std::vector<double> values;
  with_type(dtype, [&]<class T>(T element) {
    values.resize(bytes.size() / sizeof(T));
    for (size_t i = 0; i < values.size(); ++i) {
      std::memcpy(&element, &bytes[i * sizeof(T)], sizeof(T));
      if constexpr (kIs16Bit<T>) {
        values[i] = to_float(element);
      } else {
        values[i] = static_cast<double>(element);
      }
    }
  });
  return values;
}

}  // namespace passl
