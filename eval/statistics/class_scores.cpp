#include "eval/statistics/class_scores.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "eval/statistics/intervals.h"

namespace passl {
namespace {

/// The margins and the diagonal of a confusion matrix, each [classes].
struct ClassCounts {
  explicit ClassCounts(const Predictions& predictions)
      : images(std::max(std::ranges::max(predictions.labels),
                        std::ranges::max(predictions.predicted)) +
               1),
        guesses(images.size()),
        right(images.size()) {
    for (size_t i = 0; i < predictions.labels.size(); ++i) {
      const int32_t label = predictions.labels[i];
      if (images[label]++ == 0) ++present;
      if (predictions.predicted[i] >= 0) ++guesses[predictions.predicted[i]];
      if (predictions.predicted[i] == label) ++right[label];
    }
  }

  std::vector<double> images;
  std::vector<double> guesses;
  std::vector<double> right;
  double present = 0;  // the number of classes that have images
};

/// Returns a statistic of 0 whose weights give each class the same share.
Linearized weighted_by_class(const Predictions& predictions, const ClassCounts& counts) {
  Linearized statistic{.influence = std::vector<double>(predictions.labels.size())};
  for (const int32_t label : predictions.labels)
    statistic.weights.push_back(1 / (counts.present * counts.images[label]));
  return statistic;
}

/// Returns, for each image, the share of its pairs with images of the other kind in which the one
/// of class `label` has the higher probability of that class. A tie counts as half. The mean over
/// either kind is the area under the curve (DeLong et al., 1988).
std::vector<double> placements_for(const Predictions& predictions, int32_t label, double members) {
  const size_t images = predictions.labels.size();
  const size_t classes = predictions.probabilities.size() / images;
  std::vector<std::pair<double, size_t>> order(images);
  for (size_t i = 0; i < images; ++i)
    order[i] = {predictions.probabilities[i * classes + label], i};
  std::ranges::sort(order);

  const auto is_member = [&](size_t k) { return predictions.labels[order[k].second] == label; };
  const double others = static_cast<double>(images) - members;
  std::vector<double> placements(images);
  double members_below = 0;
  for (size_t first = 0, end = 0; first < images; first = end) {
    double tied_members = 0;
    for (; end < images && order[end].first == order[first].first; ++end)
      tied_members += is_member(end) ? 1 : 0;
    const double members_beaten = members_below + tied_members / 2;
    const double others_beaten = static_cast<double>(first + end) / 2 - members_beaten;
    for (size_t k = first; k < end; ++k)
      placements[order[k].second] =
          is_member(k) ? others_beaten / others : 1 - members_beaten / members;
    members_below += tied_members;
  }
  return placements;
}

}  // namespace

Score balanced_accuracy(const Predictions& predictions, const Dependence& dependence) {
  const ClassCounts counts(predictions);
  Linearized mean = weighted_by_class(predictions, counts);
  mean.value = predictions.balanced() / 100;
  for (size_t i = 0; i < predictions.labels.size(); ++i) {
    const int32_t label = predictions.labels[i];
    const double hit = predictions.predicted[i] == label ? 1 : 0;
    mean.influence[i] = mean.weights[i] * (hit - counts.right[label] / counts.images[label]);
  }
  Score score = score_of(mean, dependence);
  score.value = predictions.balanced();
  return score;
}

Score macro_f1(const Predictions& predictions, const Dependence& dependence) {
  const ClassCounts counts(predictions);
  const auto mentions = [&](size_t c) { return counts.images[c] + counts.guesses[c]; };
  const auto f1 = [&](size_t c) { return 2 * counts.right[c] / mentions(c); };
  Linearized mean = weighted_by_class(predictions, counts);
  double classes = 0;
  for (size_t c = 0; c < counts.images.size(); ++c) {
    if (mentions(c) == 0) continue;
    ++classes;
    mean.value += f1(c);
  }
  mean.value /= classes;
  for (size_t i = 0; i < predictions.labels.size(); ++i) {
    const double hit = predictions.predicted[i] == predictions.labels[i] ? 1 : 0;
    for (const int32_t c : {predictions.labels[i], predictions.predicted[i]}) {
      if (c >= 0) mean.influence[i] += (hit - f1(c)) / mentions(c) / classes;
    }
  }
  return score_of(mean, dependence);
}

Score macro_auroc(const Predictions& predictions, const Dependence& dependence) {
  const ClassCounts counts(predictions);
  if (counts.present < 2 || predictions.probabilities.empty()) {
    const double unknown = std::numeric_limits<double>::quiet_NaN();
    return {.value = unknown, .low = unknown, .high = unknown};
  }
  const std::vector<int32_t>& labels = predictions.labels;
  Linearized mean = weighted_by_class(predictions, counts);
  mean.is_binomial = counts.present == 2;  // Several curves together are more precise than that.
  for (int32_t c = 0; c < std::ssize(counts.images); ++c) {
    const double members = counts.images[c];
    if (members == 0) continue;
    const std::vector<double> placements = placements_for(predictions, c, members);
    double area = 0;
    for (size_t i = 0; i < labels.size(); ++i) area += labels[i] == c ? placements[i] : 0;
    area /= members;
    mean.value += area;
    for (size_t i = 0; i < labels.size(); ++i) {
      const double peers = labels[i] == c ? members : static_cast<double>(labels.size()) - members;
      mean.influence[i] += (placements[i] - area) / peers / counts.present;
    }
  }
  mean.value /= counts.present;
  return score_of(mean, dependence);
}

}  // namespace passl
