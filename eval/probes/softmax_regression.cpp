#include "eval/probes/softmax_regression.h"

#include <algorithm>
#include <utility>

#include "eval/numerics/lbfgs.h"
#include "eval/numerics/linear_algebra.h"
#include "eval/numerics/products.h"

namespace passl {
namespace {

/// Multiplies each of the vectors that lie end to end in `vectors` by `matrix`.
void multiply(Backend& backend, const Matrix& matrix, std::span<double> vectors) {
  for_each_product_row(backend, {matrix.columns, {vectors.begin(), vectors.end()}}, matrix,
                       [&](int64_t i, std::span<const float> product) {
                         std::ranges::copy(product, &vectors[i * matrix.columns]);
                       });
}

Matrix transposed(const Matrix& square) {
  Matrix result = square;
  for (int64_t i = 0; i < square.columns; ++i) {
    for (int64_t j = 0; j < square.columns; ++j) result.row(j)[i] = square.row(i)[j];
  }
  return result;
}

}  // namespace

SoftmaxRegression::SoftmaxRegression(Backend& backend, Examples data, int64_t classes,
                                     ProcessGroup& process_group)
    : backend_(backend),
      process_group_(process_group),
      classes_(classes),
      cross_entropy_(backend, std::move(data), classes, process_group),
      second_moments_(cross_entropy_.second_moments()) {}

double SoftmaxRegression::loss(std::span<const double> weights, RowRange rows) {
  return cross_entropy_.evaluate(weights, rows, {});
}

// Each class's Hessian is roughly the features' second moments times the mean of p(1 - p). Solving
// with that undoes the correlations between features, which would otherwise cost thousands of
// steps.
Matrix SoftmaxRegression::whitening_for(double penalty) const {
  const int64_t columns = cross_entropy_.data().columns;
  std::vector<double> hessian(second_moments_.size());
  add_scaled(hessian, 0.5 / static_cast<double>(classes_), second_moments_);
  for (int64_t i = 0; i < columns; ++i) hessian[i * columns + i] += penalty + 1e-6;
  const std::vector<double> inverse = inverse_cholesky_factor(hessian, columns);
  return {columns, {inverse.begin(), inverse.end()}};
}

void SoftmaxRegression::fit(std::vector<double>& weights, RowRange rows, double penalty) {
  const Examples& data = cross_entropy_.data();
  const size_t columns = data.columns;
  const auto evaluate = [&](std::span<const double> w, std::span<double> gradient) {
    double value = cross_entropy_.evaluate(w, rows, gradient);
    for (size_t start = 0; start < w.size(); start += columns) {
      const auto penalised = w.subspan(start, columns - 1);
      value += penalty / 2 * dot(penalised, penalised);
      add_scaled(gradient.subspan(start, columns - 1), penalty, penalised);
    }
    return value;
  };

  // Rank 0 alone applies the preconditioner, and the sum passes its result on. Another kind of
  // device might round differently, and the ranks would then take different steps.
  const bool is_rank_zero = process_group_.is_rank_zero();
  const Matrix whitening = is_rank_zero ? whitening_for(penalty) : Matrix{};
  const Matrix whitening_transposed = is_rank_zero ? transposed(whitening) : Matrix{};
  const auto precondition = [&](std::span<double> v) {
    if (is_rank_zero) {
      multiply(backend_, whitening, v);
      multiply(backend_, whitening_transposed, v);
    } else {
      std::ranges::fill(v, 0);
    }
    sum_over(process_group_, v);
  };

  // On a huge problem the last digits would cost hours, and are far below the sampling error.
  const bool is_huge =
      static_cast<double>(data.rows()) * static_cast<double>(weights.size()) > 1e11;
  minimize({.evaluate = evaluate, .precondition = precondition, .tolerance = is_huge ? 1e-3 : 1e-5},
           weights);
}

}  // namespace passl
