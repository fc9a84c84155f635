#include "eval/probes/linear_probe.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/support/random.h"
#include "eval/probes/softmax_regression.h"
#include "eval/statistics/folds.h"

namespace passl {
namespace {

constexpr int64_t kMostRowsForSearch = 100'000;

/// A random order of the training rows in three parts. The search for the penalty fits the rows in
/// [0, split) and scores those in [split, end). The rest are used only in the final fit.
struct PenaltySplit {
  explicit PenaltySplit(int64_t rows)
      : end(std::min(rows, kMostRowsForSearch)), split(end - end / 5), order(rows) {
    const Random random = Random(0).at("holdout");
    for (int64_t i = 0; i < rows; ++i) order[i] = random.permuted(i, rows);
    // Sorting lets each part be read sequentially, which matters for rows on disk.
    std::sort(order.begin(), order.begin() + split);
    std::sort(order.begin() + split, order.begin() + end);
    std::sort(order.begin() + end, order.end());
  }

  /// Moves whole groups to the scored part, since a penalty that suits a patient's other images is
  /// too weak for a new patient. It does nothing if there are too few groups.
  void keep_groups_whole(const Examples& train) {
    const std::span<int64_t> searched = std::span(order).first(end);
    const std::vector<int32_t> parts =
        stratified_parts(values_at(train.labels, searched), values_at(train.groups, searched),
                         std::array{0.8, 0.2}, 0);
    std::vector<int64_t> fitted;
    std::vector<int64_t> scored;
    for (int64_t i = 0; i < end; ++i) (parts[i] == 1 ? scored : fitted).push_back(order[i]);
    if (fitted.empty() || scored.empty()) return;
    split = std::ssize(fitted);
    std::ranges::sort(fitted);
    std::ranges::sort(scored);
    std::ranges::copy(scored, std::ranges::copy(fitted, order.begin()).out);
  }

  int64_t end;
  int64_t split;
  std::vector<int64_t> order;
};

/// Lowers the penalty from 1 towards 1e-7 in half decades until the held-out loss stops falling.
/// Each fit starts from the one before, and `weights` is left with the best. The loss decides
/// because, on a few thousand images, accuracy is too noisy to tell adjacent penalties apart.
double choose_penalty(SoftmaxRegression& regression, int64_t split, int64_t rows, double tolerance,
                      std::vector<double>& weights) {
  if (split == rows) return 1 / static_cast<double>(rows);
  double best_loss = std::numeric_limits<double>::infinity();
  double best_penalty = 1;
  for (int half_decades = 0; half_decades <= 14; ++half_decades) {
    const double penalty = std::pow(10, -0.5 * half_decades);
    std::vector<double> candidate = weights;
    regression.fit(candidate, {0, split}, penalty, tolerance);
    const double loss = regression.loss(candidate, {split, rows});
    if (loss > best_loss - 1e-4) break;
    best_loss = loss;
    best_penalty = penalty;
    weights = std::move(candidate);
  }
  return best_penalty;
}

}  // namespace

LinearProbe::LinearProbe(Backend& backend, const Examples& train, int64_t classes,
                         ProcessGroup& process_group)
    : backend_(backend),
      process_group_(process_group),
      mean_(train.columns),
      inverse_deviation_(train.columns) {
  measure_mean_and_deviation(train);
  PenaltySplit search(train.rows());
  if (!train.groups.empty()) search.keep_groups_whole(train);
  SoftmaxRegression regression(backend, standardized(train).select(search.order), classes,
                               process_group);
  std::vector<double> weights(classes * (train.columns + 1));
  // On a huge problem the last digits would cost hours, and are far below the sampling error.
  const bool is_huge =
      static_cast<double>(train.rows()) * static_cast<double>(weights.size()) > 1e11;
  const double tolerance = is_huge ? 1e-3 : 1e-5;
  // The loss is a mean, so the same prior on the weights is a smaller penalty when there are more
  // rows.
  penalty_ = choose_penalty(regression, search.split, search.end, tolerance, weights) *
             (static_cast<double>(search.end) / static_cast<double>(train.rows()));
  const double passes_before = regression.passes();
  // The search leaves a poor start if it has seen only a small share of the rows.
  if (train.rows() >= 2 * search.end) regression.approach(weights, penalty_);
  const Minimum minimum = regression.fit(weights, {0, train.rows()}, penalty_, tolerance);
  effort_ = {.passes = 1 + regression.passes(),  // One pass has measured the means and deviations.
             .final_passes = regression.passes() - passes_before,
             .objective = minimum.value,
             .converged = minimum.converged};
  weights_ = {train.columns + 1, {weights.begin(), weights.end()}};
}

void LinearProbe::measure_mean_and_deviation(const Examples& train) {
  // Sums of differences from the first row take one pass, and lose no digits to a large mean.
  std::vector<float> origin(train.columns);
  if (!train.read(0, origin)) std::ranges::fill(origin, 0);
  sum_over(process_group_, std::span(origin));
  std::vector<double> sums(train.columns);
  std::vector<double> squares(train.columns);
  std::vector<float> row(train.columns);
  for (int64_t i = 0; i < train.rows(); ++i) {
    if (!train.read(i, row)) continue;
    for (size_t c = 0; c < row.size(); ++c) {
      const double difference = static_cast<double>(row[c]) - origin[c];
      sums[c] += difference;
      squares[c] += difference * difference;
    }
  }
  sum_over(process_group_, std::span(sums));
  sum_over(process_group_, std::span(squares));
  const auto rows = static_cast<double>(train.rows());
  for (size_t c = 0; c < mean_.size(); ++c) {
    const double shift = sums[c] / rows;
    mean_[c] = origin[c] + shift;
    const double deviation = std::sqrt(std::max(squares[c] / rows - shift * shift, 0.0));
    // A feature that varies by no more than its rounding is set to zero rather than amplified.
    inverse_deviation_[c] = deviation > 1e-6 * std::abs(mean_[c]) ? 1 / deviation : 0;
  }
}

Examples LinearProbe::standardized(const Examples& data) const {
  const auto read = [this, inner = data.read](int64_t row, std::span<float> features) {
    if (!inner(row, features)) return false;
    for (size_t c = 0; c < features.size(); ++c)
      features[c] = static_cast<float>((features[c] - mean_[c]) * inverse_deviation_[c]);
    return true;
  };
  return Examples(data.columns, data.labels, read).with_ones();
}

LinearHead LinearProbe::head() const {
  LinearHead head{.weights = {weights_.columns - 1}};
  for (int64_t label = 0; label < weights_.rows(); ++label) {
    double bias = weights_.row(label).back();
    for (size_t c = 0; c < mean_.size(); ++c) {
      const auto weight = static_cast<float>(weights_.row(label)[c] * inverse_deviation_[c]);
      head.weights.values.push_back(weight);
      bias -= weight * mean_[c];
    }
    head.biases.push_back(static_cast<float>(bias));
  }
  return head;
}

Predictions LinearProbe::predict(const Examples& data, Probabilities probabilities) const {
  return linear_predict(backend_, weights_, standardized(data), process_group_, probabilities);
}

}  // namespace passl
