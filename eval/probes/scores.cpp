#include "eval/probes/scores.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "eval/numerics/products.h"

namespace passl {
namespace {

double percent(int64_t part, size_t whole) {
  return whole > 0 ? 100 * static_cast<double>(part) / static_cast<double>(whole)
                   : std::numeric_limits<double>::quiet_NaN();
}

}  // namespace

double Verdicts::top1() const {
  int64_t right = 0;
  for (size_t i = 0; i < labels.size(); ++i) right += predictions[i] == labels[i] ? 1 : 0;
  return percent(right, labels.size());
}

double Verdicts::top5() const {
  return percent(std::ranges::count_if(ranks, [](int64_t rank) { return rank < 5; }), ranks.size());
}

std::vector<double> Verdicts::of_each_class(int64_t classes) const {
  std::vector<int64_t> right(classes);
  std::vector<size_t> images(classes);
  for (size_t i = 0; i < labels.size(); ++i) {
    ++images[labels[i]];
    right[labels[i]] += predictions[i] == labels[i] ? 1 : 0;
  }
  std::vector<double> accuracies(classes);
  std::ranges::transform(right, images, accuracies.begin(), percent);
  return accuracies;
}

double Verdicts::majority() const {
  std::vector<double> sizes(std::ranges::max(labels) + 1);
  for (const int32_t label : labels) ++sizes[label];
  return 100 * std::ranges::max(sizes) / static_cast<double>(labels.size());
}

double Verdicts::balanced() const {
  std::vector<double> accuracies = of_each_class(std::ranges::max(labels) + 1);
  std::erase_if(accuracies, [](double value) { return std::isnan(value); });
  return std::reduce(accuracies.begin(), accuracies.end()) / static_cast<double>(accuracies.size());
}

std::vector<int64_t> Verdicts::confusion(int32_t label, int64_t classes) const {
  std::vector<int64_t> counts(classes);
  for (size_t i = 0; i < labels.size(); ++i) {
    if (labels[i] == label && predictions[i] >= 0) ++counts[predictions[i]];
  }
  return counts;
}

int64_t rank_of(int32_t label, std::span<const float> scores) {
  if (label >= std::ssize(scores) || !std::isfinite(scores[label]))
    return std::numeric_limits<int32_t>::max();
  int64_t rank = 0;
  for (int32_t other = 0; other < std::ssize(scores); ++other)
    rank +=
        (other < label ? scores[other] >= scores[label] : scores[other] > scores[label]) ? 1 : 0;
  return rank;
}

Verdicts judge(Backend& backend, const Matrix& weights, const Examples& data,
               ProcessGroup& process_group) {
  Verdicts verdicts{data.labels, std::vector<int32_t>(data.rows()),
                    std::vector<int64_t>(data.rows())};
  data.for_each_block(0, data.rows(), 4096, [&](const Matrix& block, auto rows) {
    for_each_product_row(backend, block, weights, [&](int64_t i, std::span<const float> scores) {
      const auto best = std::ranges::max_element(scores);
      verdicts.predictions[rows[i]] =
          std::isfinite(*best) ? static_cast<int32_t>(best - scores.begin()) : -1;
      verdicts.ranks[rows[i]] = rank_of(data.labels[rows[i]], scores);
    });
  });
  sum_over(process_group, std::span(verdicts.predictions));
  sum_over(process_group, std::span(verdicts.ranks));
  return verdicts;
}

}  // namespace passl
