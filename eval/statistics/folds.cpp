#include "eval/statistics/folds.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/support/random.h"

namespace passl {
namespace {

struct RowGroup {
  std::vector<int64_t> rows{};
  std::map<int32_t, double> class_sizes{};
};

/// Returns the groups from the largest to the smallest, and those of one size in random order.
std::vector<RowGroup> groups_by_size(std::span<const int32_t> labels,
                                     std::span<const int32_t> groups, uint64_t seed) {
  std::map<int32_t, int64_t> places;
  for (const int32_t group : groups) places.try_emplace(group, std::ssize(places));
  const Random order = Random(seed).at("folds");
  for (auto& [group, place] : places) place = order.permuted(place, std::ssize(places));
  std::vector<RowGroup> all(places.size());
  for (int64_t row = 0; row < std::ssize(labels); ++row) {
    RowGroup& group = all[places[groups[row]]];
    group.rows.push_back(row);
    ++group.class_sizes[labels[row]];
  }
  std::ranges::stable_sort(all, std::greater{}, [](const RowGroup& g) { return g.rows.size(); });
  return all;
}

}  // namespace

std::vector<int32_t> stratified_parts(std::span<const int32_t> labels,
                                      std::span<const int32_t> groups,
                                      std::span<const double> shares, uint64_t seed) {
  std::vector<double> totals(std::ranges::max(labels) + 1);
  for (const int32_t label : labels) ++totals[label];
  std::vector<std::vector<double>> held(shares.size(), std::vector<double>(totals.size()));
  std::vector<double> sizes(shares.size());
  std::vector<int32_t> parts(labels.size(), kNoFold);
  for (const RowGroup& group : groups_by_size(labels, groups, seed)) {
    if (std::ranges::any_of(group.class_sizes,
                            [&](const auto& each) { return each.second == totals[each.first]; }))
      continue;
    // The group goes where its classes are furthest below their share, or else to the emptiest.
    const auto fullness = [&](size_t part) {
      double sum = 0;
      for (const auto& [label, size] : group.class_sizes)
        sum += size * (held[part][label] + size / 2) / (totals[label] * totals[label]);
      return std::pair(static_cast<float>(sum / shares[part]), sizes[part] / shares[part]);
    };
    size_t best = 0;
    for (size_t part = 1; part < shares.size(); ++part)
      best = fullness(part) < fullness(best) ? part : best;
    for (const auto& [label, size] : group.class_sizes) held[best][label] += size;
    sizes[best] += static_cast<double>(group.rows.size());
    for (const int64_t row : group.rows) parts[row] = static_cast<int32_t>(best);
  }
  return parts;
}

std::vector<int32_t> stratified_folds(std::span<const int32_t> labels,
                                      std::span<const int32_t> groups, int64_t count,
                                      uint64_t seed) {
  return stratified_parts(labels, groups,
                          std::vector<double>(std::min(count, std::ssize(labels)), 1), seed);
}

std::vector<FoldRows> rounds_of(std::span<const int32_t> folds) {
  std::vector<FoldRows> rounds(std::ranges::max(folds) + 1);
  for (int32_t fold = 0; fold < std::ssize(rounds); ++fold) {
    for (int64_t row = 0; row < std::ssize(folds); ++row)
      (folds[row] == fold ? rounds[fold].scored : rounds[fold].fitted).push_back(row);
  }
  std::erase_if(rounds,
                [](const FoldRows& round) { return round.scored.empty() || round.fitted.empty(); });
  return rounds;
}

}  // namespace passl
