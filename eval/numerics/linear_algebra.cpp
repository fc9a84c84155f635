#include "eval/numerics/linear_algebra.h"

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

// Householder's reflections leave three diagonals. Their eigenvalues are then found by bisection,
// since the number of negative pivots of (matrix - x) is the number of them below x.
std::vector<double> symmetric_eigenvalues(std::vector<double> matrix, size_t size) {
  const double bound = std::sqrt(dot(matrix, matrix));
  std::vector<double> couplings(size);  // the squares of the entries to the left of the diagonal
  for (size_t n = size; n-- > 1;) {
    const auto row = [&](size_t i) { return std::span(matrix).subspan(i * size, n); };
    const std::span<double> normal = row(n);
    couplings[n] = dot(normal, normal);
    if (couplings[n] < 1e-60) continue;
    normal.back() += std::copysign(std::sqrt(couplings[n]), normal.back());
    const double half = dot(normal, normal) / 2;
    std::vector<double> image(n);
    for (size_t i = 0; i < n; ++i) add_scaled(image, normal[i] / half, row(i));
    add_scaled(image, -dot(normal, image) / (2 * half), normal);
    for (size_t i = 0; i < n; ++i) {
      add_scaled(row(i), -normal[i], image);
      add_scaled(row(i), -image[i], normal);
    }
  }

  std::vector<double> values(size);
  std::vector<double> pivots(size);
  std::vector<double> below(size);
  for (int halving = 1; halving <= 52; ++halving) {
    std::ranges::fill(pivots, 1);
    std::ranges::fill(below, 0);
    for (size_t i = 0; i < size; ++i) {
      for (size_t k = 0; k < size; ++k) {
        const double pivot = matrix[i * size + i] - values[k] - couplings[i] / pivots[k];
        pivots[k] = pivot == 0 ? 1e-100 : pivot;
        below[k] += pivot < 0 ? 1 : 0;
      }
    }
    const double step = std::ldexp(bound, -halving);
    for (size_t k = 0; k < size; ++k) values[k] += below[k] > static_cast<double>(k) ? -step : step;
  }
  return values;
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

std::vector<double> Cholesky::inverse_factor() const {
  constexpr size_t kStrip = 64;  // columns that stay in cache while all rows pass
  std::vector<double> inverse(lower_.size());
  std::vector<double> strip(size_ * kStrip);
  for (size_t first = 0; first < size_; first += kStrip) {
    const size_t width = std::min(kStrip, size_ - first);
    const auto row = [&](size_t i) { return std::span(strip).subspan(i * kStrip, width); };
    for (size_t i = first; i < size_; ++i) {
      std::ranges::fill(row(i), 0);
      if (i < first + width) row(i)[i - first] = 1;
      for (size_t k = first; k < i; ++k) add_scaled(row(i), -lower_[i * size_ + k], row(k));
      for (double& value : row(i)) value /= lower_[i * size_ + i];
      std::ranges::copy(row(i), &inverse[i * size_ + first]);
    }
  }
  return inverse;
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
