#include "eval/probes/linear_head.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace passl {
namespace {

void apply_softmax(std::span<double> logits) {
  const double top = std::ranges::max(logits);
  for (double& value : logits) value = std::exp(value - top);
  const double total = std::reduce(logits.begin(), logits.end());
  for (double& value : logits) value /= total;
}

/// Returns the derivative of the cross-entropy by the factor of the logits. As in Platt's scaling,
/// each target leaves 1 / (images + 2) to the runner-up, so that a few images without an error
/// cannot prove certainty.
double slope_of_loss(std::span<const double> logits, std::span<const int32_t> labels,
                     double factor) {
  const size_t classes = logits.size() / labels.size();
  const double doubt = 1 / static_cast<double>(labels.size() + 2);
  std::vector<double> scaled(classes);
  double slope = 0;
  for (size_t image = 0; image < labels.size(); ++image) {
    const std::span<const double> row = logits.subspan(image * classes, classes);
    std::ranges::transform(row, scaled.begin(), [&](double logit) { return factor * logit; });
    apply_softmax(scaled);
    double rival = -INFINITY;
    for (size_t c = 0; c < classes; ++c) {
      slope += scaled[c] * row[c];
      if (std::cmp_not_equal(c, labels[image])) rival = std::max(rival, row[c]);
    }
    slope -= (1 - doubt) * row[labels[image]] + doubt * rival;
  }
  return slope;
}

}  // namespace

std::vector<double> LinearHead::probabilities(std::span<const float> features) const {
  std::vector<double> values(biases.begin(), biases.end());
  for (int64_t c = 0; c < classes(); ++c) {
    values[c] =
        std::transform_reduce(features.begin(), features.end(), weights.row(c).begin(), values[c],
                              std::plus(), [](double a, double b) { return a * b; });
  }
  apply_softmax(values);
  return values;
}

double LinearHead::calibrate(const Predictions& held_out) {
  std::vector<double> logits = held_out.probabilities;
  for (double& value : logits) value = std::log(std::max(value, 1e-300));
  // The loss is convex in the factor, so its slope changes sign once.
  double low = 0.01;
  double high = 100;
  for (int halving = 0; halving < 16; ++halving) {
    const double middle = std::sqrt(low * high);
    (slope_of_loss(logits, held_out.labels, middle) > 0 ? high : low) = middle;
  }
  const auto factor = static_cast<float>(std::sqrt(low * high));
  for (float& value : weights.values) value *= factor;
  for (float& value : biases) value *= factor;
  return 1 / factor;
}

}  // namespace passl
