#pragma once

#include <memory>
#include <vector>

#include "train/parallel/buckets.h"
#include "train/plan/placement.h"

namespace passl {

/// A graph, and how many times in a row it runs.
struct Pass {
  std::unique_ptr<Graph> graph;
  int64_t repeats = 1;
  int phase = 0;
};

/// The graphs with which one rank does its share of `work`. After them, the variables of the work's
/// results hold what one pass over the whole batch would have put there. `buckets` must cover
/// Work::sums. Whatever must outlive a graph is declared in `variables`.
std::vector<Pass> make_passes(const Work& work, const std::vector<Bucket>& buckets,
                              const BatchPartition& layout, Variables& variables);

}  // namespace passl
