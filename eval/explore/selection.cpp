#include "eval/explore/selection.h"

#include <algorithm>

namespace passl {

std::vector<int64_t> select_for_labelling(Backend& backend, const Matrix& directions,
                                          std::span<const int64_t> candidates,
                                          std::span<const int64_t> labelled, int64_t count) {
  constexpr int64_t kMostClustersForLabelled = 2000;
  std::vector<int64_t> rows(candidates.begin(), candidates.end());
  if (count >= std::ssize(rows)) return rows;
  rows.insert(rows.end(), labelled.begin(), labelled.end());
  const Clustering clustering = cluster_rows(
      backend, directions, rows, count + std::min(std::ssize(labelled), kMostClustersForLabelled));
  // A row's turn is the number of labels that its cluster would have before it.
  std::vector<std::pair<int64_t, int64_t>> turns;
  const auto is_labelled = [&](int64_t place) { return place >= std::ssize(candidates); };
  for (const std::vector<int64_t>& members : members_of(clustering)) {
    int64_t turn = std::ranges::count_if(members, is_labelled);
    for (const int64_t place : members) {
      if (!is_labelled(place)) turns.emplace_back(turn++, rows[place]);
    }
  }
  std::ranges::stable_sort(turns, {}, &std::pair<int64_t, int64_t>::first);
  rows.resize(count);
  for (int64_t i = 0; i < count; ++i) rows[i] = turns[i].second;
  return rows;
}

}  // namespace passl
