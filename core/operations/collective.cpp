#include "core/operations/collective.h"

#include <array>
#include <numeric>

#include <fmt/core.h>

namespace passl::op {

std::string to_string(const Collective& collective) {
  constexpr std::array kKinds{"all-reduce", "all-gather", "reduce-scatter", "all-to-all", "wait"};
  return fmt::format("the {} of {}", kKinds.at(collective.kind), collective.purpose);
}

int64_t elements_sent(const Collective& collective, int rank, int ranks) {
  const std::vector<int64_t>& counts = collective.counts;
  const int64_t total = std::accumulate(counts.begin(), counts.end(), int64_t{0});
  if (collective.kind == Collective::all_to_all) return total - counts[rank];
  return (collective.kind == Collective::all_reduce ? 2 : 1) * total * (ranks - 1) / ranks;
}

}  // namespace passl::op
