#include "eval/linear_algebra.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace passl {

double dot(std::span<const double> a, std::span<const double> b) {
  double total = 0;
#pragma omp simd reduction(+ : total)
  for (size_t i = 0; i < a.size(); ++i) total += a[i] * b[i];
  return total;
}

void add_scaled(std::span<double> y, double factor, std::span<const double> x) {
  for (size_t i = 0; i < y.size(); ++i) y[i] += factor * x[i];
}

Cholesky::Cholesky(std::vector<double> matrix, size_t size)
    : lower_(std::move(matrix)), size_(size) {
  for (size_t i = 0; i < size; ++i) {
    const auto row = std::span(lower_).subspan(i * size, size);
    for (size_t j = 0; j < i; ++j) {
      const auto above = std::span(lower_).subspan(j * size, size);
      row[j] = (row[j] - dot(row.first(j), above)) / above[j];
    }
    // The floor keeps a matrix that rounding has left slightly indefinite usable.
    row[i] = std::sqrt(std::max(row[i] - dot(row.first(i), row), row[i] * 1e-6));
  }
}

void Cholesky::solve(std::span<double> vector) const {
  const auto row = [&](size_t i) { return std::span(lower_).subspan(i * size_, size_); };
  for (size_t i = 0; i < size_; ++i) {
    vector[i] = (vector[i] - dot(vector.first(i), row(i))) / row(i)[i];
  }
  for (size_t i = size_; i-- > 0;) {
    vector[i] /= row(i)[i];
    add_scaled(vector.first(i), -vector[i], row(i));
  }
}

}  // namespace passl
