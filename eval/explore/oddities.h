#pragma once

#include "eval/explore/neighbour_graph.h"

/// Finds the rows that do not fit among their neighbours.
namespace passl {

constexpr int32_t kNoGroup = -1;
/// A row with a higher outlier score is an outlier. It is Iglewicz and Hoaglin's usual threshold.
constexpr float kOutlierThreshold = 3.5;

/// Returns how far each row is from its neighbours, as the number of robust standard deviations
/// above the median. A row's own duplicates do not count as neighbours. `groups` has each row's
/// group of them, or kNoGroup.
std::vector<float> outlier_scores(const NeighbourGraph& graph, std::span<const int32_t> groups);

struct Contradiction {
  int64_t row = 0;
  int32_t suggested_label = 0;
  float support = 0;  // that label's share of the neighbours' votes
};

/// Returns the labelled rows whose neighbours agree on another label, the surest first. A negative
/// label means none.
std::vector<Contradiction> contradicted_labels(const NeighbourGraph& graph,
                                               std::span<const int32_t> labels);

float median_of(std::vector<float> values);

}  // namespace passl
