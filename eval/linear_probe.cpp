#include "eval/linear_probe.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/random.h"
#include "eval/products.h"
#include "eval/softmax_regression.h"

namespace passl {
namespace {

/// Walks the penalty down from 1 to 1e-7 in half decades, each fit starting from the last, until
/// the held-out loss stops falling. Leaves the best weights. The loss decides rather than the
/// accuracy, because on a few thousand images accuracy is too noisy to tell neighbours apart.
double choose_penalty(SoftmaxRegression& regression, int64_t rows, std::vector<double>& weights) {
  const int64_t split = rows - std::min<int64_t>(rows / 5, 50'000);
  if (split == rows) return 1 / static_cast<double>(rows);
  double best_loss = std::numeric_limits<double>::infinity();
  double best_penalty = 1;
  for (int half_decades = 0; half_decades <= 14; ++half_decades) {
    const double penalty = std::pow(10, -0.5 * half_decades);
    std::vector<double> candidate = weights;
    regression.fit(candidate, {0, split}, penalty);
    const double loss = regression.loss(candidate, {split, rows});
    if (loss > best_loss - 1e-4) break;
    best_loss = loss;
    best_penalty = penalty;
    weights = std::move(candidate);
  }
  return best_penalty;
}

}  // namespace

LinearProbe::LinearProbe(Backend& backend, const LabelledFeatures& train, int64_t classes)
    : backend_(backend), mean_(train.features.columns), inverse_deviation_(train.features.columns) {
  const int64_t rows = train.features.rows();
  const auto add_rows = [&](std::vector<double>& means, const auto& term) {
    for (int64_t i = 0; i < rows; ++i) {
      const auto row = train.features.row(i);
      for (size_t c = 0; c < row.size(); ++c) means[c] += term(row[c], c);
    }
    for (double& total : means) total /= static_cast<double>(rows);
  };
  std::vector<double> variance(mean_.size());
  add_rows(mean_, [](double value, size_t /*c*/) { return value; });
  add_rows(variance,
           [&](double value, size_t c) { return (value - mean_[c]) * (value - mean_[c]); });
  for (size_t c = 0; c < mean_.size(); ++c) {
    const double deviation = std::sqrt(variance[c]);
    // A feature that varies by no more than its rounding is left out rather than blown up.
    inverse_deviation_[c] = deviation > 1e-6 * std::abs(mean_[c]) ? 1 / deviation : 0;
  }

  LabelledFeatures shuffled{{train.features.columns + 1}, {}};
  shuffled.features.values.reserve(rows * shuffled.features.columns);
  const Random order = Random(0).at("holdout");
  for (int64_t i = 0; i < rows; ++i) {
    const int64_t source = order.permuted(i, rows);
    append_standardized(train.features.row(source), shuffled.features);
    shuffled.labels.push_back(train.labels[source]);
  }

  SoftmaxRegression regression(backend, shuffled, classes);
  std::vector<double> weights(classes * shuffled.features.columns);
  penalty_ = choose_penalty(regression, rows, weights);
  regression.fit(weights, {0, rows}, penalty_);
  weights_ = {shuffled.features.columns, {weights.begin(), weights.end()}};
}

void LinearProbe::append_standardized(std::span<const float> row, Matrix& matrix) const {
  for (size_t c = 0; c < row.size(); ++c) {
    matrix.values.push_back(static_cast<float>((row[c] - mean_[c]) * inverse_deviation_[c]));
  }
  matrix.values.push_back(1);
}

std::vector<int64_t> LinearProbe::ranks(const LabelledFeatures& data) const {
  Matrix inputs{weights_.columns};
  for (int64_t i = 0; i < data.features.rows(); ++i)
    append_standardized(data.features.row(i), inputs);
  std::vector<int64_t> ranks(inputs.rows());
  for_each_product_row(backend_, inputs, weights_, [&](int64_t i, std::span<const float> scores) {
    const int32_t label = data.labels[i];
    for (int32_t other = 0; other < std::ssize(scores); ++other) {
      if (other < label ? scores[other] >= scores[label] : scores[other] > scores[label])
        ++ranks[i];
    }
  });
  return ranks;
}

}  // namespace passl
