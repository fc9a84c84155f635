#include "eval/explore/oddities.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace passl {

float median_of(std::vector<float> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

std::vector<float> outlier_scores(const NeighbourGraph& graph, std::span<const int32_t> groups) {
  std::vector<float> scores(graph.rows);
  for (int64_t row = 0; row < graph.rows; ++row) {
    float total = 0;
    float count = 0;
    for (const auto& [other, distance] : graph.of(row)) {
      if (groups[row] != kNoGroup && groups[other] == groups[row]) continue;
      total += std::sqrt(distance);  // which is proportional to the distance in a straight line
      ++count;
    }
    scores[row] = count > 0 ? total / count : 0;
  }
  const float median = median_of(scores);
  std::vector<float> deviations = scores;
  for (float& value : deviations) value = std::abs(value - median);
  constexpr float kDeviationsInMedian = 1.4826F;  // for a normal distribution
  const float deviation = std::max(kDeviationsInMedian * median_of(deviations), 1e-4F);
  for (float& score : scores) score = (score - median) / deviation;
  return scores;
}

std::vector<Contradiction> contradicted_labels(const NeighbourGraph& graph,
                                               std::span<const int32_t> labels) {
  constexpr float kLeastSupport = 0.6F;
  constexpr float kMostOwnSupport = 0.1F;
  constexpr int kFewestVoters = 3;
  std::vector<Contradiction> found;
  for (int64_t row = 0; row < std::ssize(labels); ++row) {
    std::map<int32_t, float> votes;
    float total = 0;
    int voters = 0;
    for (const NeighbourGraph::Edge& edge : graph.of(row)) {
      if (labels[edge.row] < 0) continue;
      const float weight = 1 / std::sqrt(static_cast<float>(++voters));
      votes[labels[edge.row]] += weight;
      total += weight;
    }
    if (labels[row] < 0 || voters < kFewestVoters || votes[labels[row]] > kMostOwnSupport * total)
      continue;
    const auto [label, vote] =
        *std::ranges::max_element(votes, {}, [](const auto& each) { return each.second; });
    if (vote >= kLeastSupport * total) found.push_back({row, label, vote / total});
  }
  std::ranges::stable_sort(found, std::greater(), &Contradiction::support);
  return found;
}

}  // namespace passl
