#include "eval/probes/ridge.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "eval/numerics/linear_algebra.h"

namespace passl {
namespace {

using Rows = std::vector<std::vector<double>>;

/// Returns each feature's values over the images, with a mean of 0 and a deviation of 1.
Rows standardized_columns(const Matrix& features) {
  const auto count = static_cast<double>(features.rows());
  Rows columns(features.columns, std::vector<double>(features.rows()));
  for (int64_t c = 0; c < features.columns; ++c) {
    std::vector<double>& column = columns[c];
    for (int64_t i = 0; i < features.rows(); ++i) column[i] = features.row(i)[c];
    const double mean = std::reduce(column.begin(), column.end()) / count;
    for (double& value : column) value -= mean;
    const double deviation = std::sqrt(dot(column, column) / count);
    for (double& value : column) value = deviation > 0 ? value / deviation : 0;
  }
  return columns;
}

/// Returns a row z for each image, such that the regression's hat matrix is 1 / images + z z'.
Rows whitened_rows(const Matrix& features) {
  const Rows columns = standardized_columns(features);
  const size_t size = columns.size();
  std::vector<double> gram(size * size);
  for (size_t a = 0; a < size; ++a) {
    for (size_t b = 0; b <= a; ++b)
      gram[a * size + b] = gram[b * size + a] = dot(columns[a], columns[b]);
    gram[a * size + a] += static_cast<double>(size);
  }
  const std::vector<double> whitener = inverse_cholesky_factor(gram, size);
  Rows rows(features.rows(), std::vector<double>(size));
  for (int64_t i = 0; i < features.rows(); ++i) {
    std::vector<double>& row = rows[i];
    for (size_t c = 0; c < size; ++c) row[c] = columns[c][i];
    // The whitener is lower triangular, so the row can be overwritten from its end.
    for (size_t c = size; c-- > 0;) row[c] = dot(std::span(whitener).subspan(c * size, c + 1), row);
  }
  return rows;
}

}  // namespace

double leave_one_out_accuracy(const LabelledFeatures& examples) {
  const std::vector<int32_t>& labels = examples.labels;
  if (labels.size() < 2) return 0;
  const auto count = static_cast<double>(labels.size());
  const Rows rows = whitened_rows(examples.features);
  Rows sums(std::ranges::max(labels) + 1, std::vector<double>(examples.features.columns));
  std::vector<double> shares(sums.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    add_scaled(sums[labels[i]], 1, rows[i]);
    shares[labels[i]] += 1 / count;
  }

  int64_t right = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    std::vector<double> scores = shares;
    for (size_t k = 0; k < sums.size(); ++k) scores[k] += dot(rows[i], sums[k]);
    // Leaving an image out takes away its own label's pull, and scales all scores alike.
    scores[labels[i]] -= 1 / count + dot(rows[i], rows[i]);
    right += std::ranges::max_element(scores) - scores.begin() == labels[i] ? 1 : 0;
  }
  return 100 * static_cast<double>(right) / count;
}

}  // namespace passl
