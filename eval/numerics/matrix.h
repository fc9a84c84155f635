#pragma once

#include <cstdint>
#include <span>
#include <vector>

/// The host-side containers in which evaluation passes features around.
namespace passl {

/// A row-major fp32 matrix that grows by rows.
struct Matrix {
  int64_t columns = 1;
  std::vector<float> values{};

  int64_t rows() const { return std::ssize(values) / columns; }
  std::span<float> row(int64_t i) { return std::span(values).subspan(i * columns, columns); }
  std::span<const float> row(int64_t i) const { return rows(i, 1); }
  std::span<const float> rows(int64_t first, int64_t count) const {
    return std::span(values).subspan(first * columns, count * columns);
  }
  void append(std::span<const float> more) {
    values.insert(values.end(), more.begin(), more.end());
  }
};

struct LabelledFeatures {
  Matrix features;              // [images, columns]
  std::vector<int32_t> labels;  // [images]
};

}  // namespace passl
