#include "eval/probes/preconditioner.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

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

Preconditioner::Preconditioner(Backend& backend, ProcessGroup& process_group,
                               std::vector<double> curvature,
                               std::span<const double> second_moments, int64_t columns,
                               double penalty)
    : backend_(backend),
      process_group_(process_group),
      penalty_(penalty + 1e-6),
      centres_(std::move(curvature)) {
  for (size_t start = 0; start < centres_.size(); start += columns) {
    const std::span<double> centre = std::span(centres_).subspan(start, columns);
    curvatures_.push_back(centre.back() + 1e-9);
    for (double& value : centre) value /= curvatures_.back();
  }
  mean_curvature_ =
      std::reduce(curvatures_.begin(), curvatures_.end()) / static_cast<double>(curvatures_.size());
  // A class that is hardly ever predicted has almost no curvature yet, and would take huge steps.
  for (double& own : curvatures_) own = std::lerp(own, mean_curvature_, 0.2);

  std::vector<double> hessian(second_moments.size());
  add_scaled(hessian, mean_curvature_, second_moments);
  for (int64_t i = 0; i < columns; ++i) hessian[i * columns + i] += penalty_;
  const std::vector<double> inverse = inverse_cholesky_factor(hessian, columns);
  whitening_ = {columns, {inverse.begin(), inverse.end()}};
  whitening_transposed_ = transposed(whitening_);
  // This is the trace of M times the second moments, given that M times `hessian` is the identity.
  mean_squared_length_ =
      (static_cast<double>(columns) - penalty_ * dot(inverse, inverse)) / mean_curvature_;
}

void Preconditioner::apply(std::span<double> vector) const {
  const int64_t columns = whitening_.columns;
  const auto weights = [&](size_t k) { return vector.subspan(k * columns, columns - 1); };
  const auto bias = [&](size_t k) -> double& { return vector[(k + 1) * columns - 1]; };
  const auto centre = [&](size_t k) { return std::span(centres_).subspan(k * columns); };

  std::vector<double> biases(curvatures_.size());
  for (size_t k = 0; k < biases.size(); ++k) {
    biases[k] = std::exchange(bias(k), 0);
    add_scaled(weights(k), -biases[k], centre(k));
  }
  // Rank 0 alone multiplies, and the sum passes its result on. Another kind of device might round
  // differently, and the ranks would then take different steps.
  if (process_group_.is_rank_zero()) {
    multiply(backend_, whitening_, vector);
    multiply(backend_, whitening_transposed_, vector);
  } else {
    std::ranges::fill(vector, 0);
  }
  sum_over(process_group_, vector);
  for (size_t k = 0; k < biases.size(); ++k) {
    const double scale = (mean_curvature_ + penalty_) / (curvatures_[k] + penalty_);
    for (double& value : weights(k)) value *= scale;
    bias(k) = biases[k] / curvatures_[k] - dot(weights(k), centre(k));
  }
}

}  // namespace passl
