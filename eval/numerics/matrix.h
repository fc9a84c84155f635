#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace passl {

/// Rows of fp32 numbers on the host.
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
  Matrix features;
  std::vector<int32_t> labels;
};

}  // namespace passl
