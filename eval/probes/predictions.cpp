#include "eval/probes/predictions.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace passl {
namespace {

double percent(int64_t part, size_t whole) {
  return whole > 0 ? 100 * static_cast<double>(part) / static_cast<double>(whole)
                   : std::numeric_limits<double>::quiet_NaN();
}

}  // namespace

void Predictions::append(const Predictions& more) {
  const auto extend = [](auto& to, const auto& from) {
    to.insert(to.end(), from.begin(), from.end());
  };
  extend(labels, more.labels);
  extend(predicted, more.predicted);
  extend(ranks, more.ranks);
  extend(confidence, more.confidence);
  extend(probabilities, more.probabilities);
}

std::vector<double> Predictions::hits(int64_t top) const {
  std::vector<double> result(labels.size());
  for (size_t i = 0; i < labels.size(); ++i)
    result[i] = (top == 1 ? predicted[i] == labels[i] : ranks[i] < top) ? 1 : 0;
  return result;
}

double Predictions::top1() const {
  int64_t right = 0;
  for (size_t i = 0; i < labels.size(); ++i) right += predicted[i] == labels[i] ? 1 : 0;
  return percent(right, labels.size());
}

double Predictions::top5() const {
  return percent(std::ranges::count_if(ranks, [](int64_t rank) { return rank < 5; }), ranks.size());
}

std::vector<double> Predictions::per_class(int64_t classes) const {
  std::vector<int64_t> right(classes);
  std::vector<size_t> images(classes);
  for (size_t i = 0; i < labels.size(); ++i) {
    ++images[labels[i]];
    right[labels[i]] += predicted[i] == labels[i] ? 1 : 0;
  }
  std::vector<double> accuracies(classes);
  std::ranges::transform(right, images, accuracies.begin(), percent);
  return accuracies;
}

double Predictions::majority() const {
  std::vector<double> sizes(std::ranges::max(labels) + 1);
  for (const int32_t label : labels) ++sizes[label];
  return 100 * std::ranges::max(sizes) / static_cast<double>(labels.size());
}

double Predictions::balanced() const {
  std::vector<double> accuracies = per_class(std::ranges::max(labels) + 1);
  std::erase_if(accuracies, [](double value) { return std::isnan(value); });
  return std::reduce(accuracies.begin(), accuracies.end()) / static_cast<double>(accuracies.size());
}

std::vector<int64_t> Predictions::confusion(int32_t label, int64_t classes) const {
  std::vector<int64_t> counts(classes);
  for (size_t i = 0; i < labels.size(); ++i) {
    if (labels[i] == label && predicted[i] >= 0) ++counts[predicted[i]];
  }
  return counts;
}

}  // namespace passl
