#include "eval/explore/directions.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/support/random.h"
#include "eval/numerics/products.h"

namespace passl {
namespace {

/// Returns [left's rows, right's rows] of dot products.
Matrix all_products(Backend& backend, const Matrix& left, const Matrix& right) {
  Matrix result{right.rows()};
  result.values.reserve(left.rows() * right.rows());
  for_each_product_row(backend, left, right,
                       [&](int64_t /*i*/, std::span<const float> row) { result.append(row); });
  return result;
}

Matrix scatter_matrix(Backend& backend, const Matrix& rows) {
  constexpr int64_t kMostFitted = 10'000;
  const std::vector<int64_t> sample = fixed_sample(rows.rows(), kMostFitted);
  Matrix columns{std::ssize(sample), std::vector<float>(sample.size() * rows.columns)};
  for (int64_t c = 0; c < rows.columns; ++c) {
    const std::span<float> column = columns.row(c);
    std::ranges::transform(sample, column.begin(), [&](int64_t row) { return rows.row(row)[c]; });
    const double mean =
        std::reduce(column.begin(), column.end(), 0.0) / static_cast<double>(sample.size());
    for (float& value : column) value -= static_cast<float>(mean);
  }
  return all_products(backend, columns, columns);
}

void orthonormalize(Matrix& axes) {
  for (int64_t i = 0; i < axes.rows(); ++i) {
    const std::span<float> axis = axes.row(i);
    for (int64_t earlier = 0; earlier < i; ++earlier) {
      const float shared = dot_product(axis, axes.row(earlier));
      for (size_t c = 0; c < axis.size(); ++c) axis[c] -= shared * axes.row(earlier)[c];
    }
    normalize(axis);
  }
}

}  // namespace

// The order of the sums is written out, so that it is the same on every processor.
float dot_product(std::span<const float> a, std::span<const float> b) {
  std::array<float, 16> sums{};
  size_t i = 0;
  for (; i + sums.size() <= a.size(); i += sums.size()) {
    for (size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  for (; i < a.size(); ++i) sums[0] += a[i] * b[i];
  return std::reduce(sums.begin(), sums.end());
}

void normalize(std::span<float> row) {
  double squares = 0;
  for (const double value : row) squares += value * value;
  const double factor = squares > 0 ? 1 / std::sqrt(squares) : 0;
  for (float& value : row) value = static_cast<float>(value * factor);
}

Matrix rows_at(const Matrix& matrix, std::span<const int64_t> rows) {
  Matrix result{matrix.columns};
  result.values.reserve(rows.size() * matrix.columns);
  for (const int64_t row : rows) result.append(matrix.row(row));
  return result;
}

std::vector<int64_t> fixed_sample(int64_t count, int64_t most) {
  const Random order = Random(0).at("sample");
  std::vector<int64_t> sample(std::min(count, most));
  for (int64_t i = 0; i < std::ssize(sample); ++i) sample[i] = order.permuted(i, count);
  std::ranges::sort(sample);
  return sample;
}

// The axes come from subspace iteration. They need only span most of the variance, so a few rounds
// do.
Matrix principal_coordinates(Backend& backend, const Matrix& rows, int64_t count) {
  const Matrix scatter = scatter_matrix(backend, rows);
  std::vector<double> start(count * rows.columns);
  Random(0).at("axes").fill_normal(start, 1);
  Matrix axes{rows.columns, {start.begin(), start.end()}};
  for (int round = 0; round < 8; ++round) {
    axes = all_products(backend, axes, scatter);
    orthonormalize(axes);
  }
  return all_products(backend, rows, axes);
}

}  // namespace passl
