#include "eval/probes/softmax_regression.h"

#include <algorithm>
#include <utility>

#include "core/support/interruption.h"
#include "core/support/random.h"
#include "eval/numerics/linear_algebra.h"

namespace passl {
namespace {

constexpr int64_t kMostRowsForCurvature = 131'072;

}  // namespace

SoftmaxRegression::SoftmaxRegression(Backend& backend, Examples data, int64_t classes,
                                     ProcessGroup& process_group)
    : backend_(backend),
      process_group_(process_group),
      cross_entropy_(backend, std::move(data), classes, process_group),
      second_moments_(cross_entropy_.second_moments()) {}

double SoftmaxRegression::loss(std::span<const double> weights, RowRange rows) {
  return cross_entropy_.evaluate(weights, rows, {});
}

double SoftmaxRegression::passes() const {
  return (cross_entropy_.work() + preconditioning_) /
         static_cast<double>(cross_entropy_.data().rows());
}

double SoftmaxRegression::objective(std::span<const double> weights, RowRange rows, double penalty,
                                    std::span<double> gradient) {
  const size_t columns = cross_entropy_.data().columns;
  double value = cross_entropy_.evaluate(weights, rows, gradient);
  for (size_t start = 0; start < weights.size(); start += columns) {
    const auto penalised = weights.subspan(start, columns - 1);
    value += penalty / 2 * dot(penalised, penalised);
    add_scaled(gradient.subspan(start, columns - 1), penalty, penalised);
  }
  return value;
}

Preconditioner SoftmaxRegression::preconditioner_at(std::span<const double> weights, RowRange rows,
                                                    double penalty) {
  return {backend_,
          process_group_,
          cross_entropy_.curvature(weights, rows.thinned(kMostRowsForCurvature)),
          second_moments_,
          cross_entropy_.data().columns,
          penalty};
}

void SoftmaxRegression::precondition(const Preconditioner& preconditioner,
                                     std::span<double> vector) {
  preconditioner.apply(vector);
  preconditioning_ += static_cast<double>(cross_entropy_.data().columns);
}

void SoftmaxRegression::approach(std::vector<double>& weights, double penalty) {
  constexpr int64_t kEpochs = 4;
  constexpr int64_t kBatches = 64;
  const int64_t rows = cross_entropy_.data().rows();
  const Preconditioner preconditioner = preconditioner_at(weights, {0, rows}, penalty);
  // The first limit keeps one row's step from overshooting, and the second the whole batch's.
  const double rate = std::min(6 * static_cast<double>(rows) / kBatches /
                                   std::max(preconditioner.mean_squared_length(), 1.0),
                               0.1);
  std::vector<double> gradient(weights.size());
  for (int64_t step = 0; step < kEpochs * kBatches; ++step) {
    Interruption::check();
    // A strided batch has its share of every class, even if the rows are sorted by class.
    const int64_t first =
        Random(0).at("batches").at(step / kBatches).permuted(step % kBatches, kBatches);
    objective(weights, {first, rows, kBatches}, penalty, gradient);
    precondition(preconditioner, gradient);
    add_scaled(weights, rate * (static_cast<double>(step) / (kEpochs * kBatches) - 1), gradient);
  }
}

Minimum SoftmaxRegression::fit(std::vector<double>& weights, RowRange rows, double penalty,
                               double tolerance) {
  const Preconditioner preconditioner = preconditioner_at(weights, rows, penalty);
  return minimize(
      {.evaluate = [&](auto at, auto gradient) { return objective(at, rows, penalty, gradient); },
       .precondition = [&](auto vector) { precondition(preconditioner, vector); },
       .tolerance = tolerance},
      weights);
}

}  // namespace passl
