#include "eval/features/health.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "eval/numerics/linear_algebra.h"

namespace passl {

Health measure_health(std::span<const double> values, int64_t columns) {
  const size_t rows = values.size() / columns;
  std::vector<double> by_column(values.size());  // the unit rows, transposed: [columns, rows]
  for (size_t i = 0; i < rows; ++i) {
    const auto row = values.subspan(i * columns, columns);
    const double length = std::max(std::sqrt(dot(row, row)), 1e-30);
    for (int64_t k = 0; k < columns; ++k) by_column[k * rows + i] = row[k] / length;
  }
  // The Gram matrix [rows, rows] is built in its lower triangle, and then mirrored. Its eigenvalues
  // are the squares of the singular values.
  std::vector<double> cosines(rows * rows);
  for (int64_t k = 0; k < columns; ++k) {
    const auto column = std::span(by_column).subspan(k * rows, rows);
    for (size_t i = 0; i < rows; ++i)
      add_scaled(std::span(cosines).subspan(i * rows, i + 1), column[i], column);
  }
  double trace = 0;
  for (size_t i = 0; i < rows; ++i) {
    trace += cosines[i * rows + i];
    for (size_t j = 0; j < i; ++j) cosines[j * rows + i] = cosines[i * rows + j];
  }
  const auto count = static_cast<double>(rows);
  const double variance =
      trace / count - std::reduce(cosines.begin(), cosines.end()) / (count * count);

  std::vector<double> singular = symmetric_eigenvalues(cosines, rows);
  for (double& value : singular) value = value > 1e-12 * trace ? std::sqrt(value) : 0;
  const double total = std::reduce(singular.begin(), singular.end());
  double entropy = 0;
  for (const double value : singular)
    entropy -= value > 0 ? value / total * std::log(value / total) : 0;
  return {.spread = std::sqrt(std::max(variance, 0.0)), .effective_rank = std::exp(entropy)};
}

}  // namespace passl
