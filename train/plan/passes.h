// Turns the logical step into the graphs that one rank runs: one for each phase and size of
// micro-batch, with the rank's own shapes and its collectives.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "train/parallel/buckets.h"
#include "train/plan/logical_step.h"
#include "train/plan/phase.h"

namespace passl {

struct Pass {
  std::unique_ptr<Graph> graph;
  /// How many times in a row the graph runs. Micro-batches of equal size share a graph.
  int64_t repeats = 1;
  Phase phase{};
};

struct PassOptions {
  BatchPartition partition;
  /// Together, the buckets must cover the variables of LogicalStep::sums.
  std::span<const Bucket> buckets;
  /// Whether the passes sum each bucket over the ranks, starting as soon as it is complete. If not,
  /// they leave this rank's partial sums, and the reduction is the caller's job.
  bool overlaps_reductions = true;
  /// Says whether this rank runs a Section::block. A pipeline stage runs only some.
  std::function<bool(int block)> holds_block;
};

/// Returns the graphs, in order, with which one rank does its share of `step`. Once they have run
/// and the buckets are summed, the step's outputs hold what one pass over the global batch would
/// have put there. Whatever one graph leaves for another is declared in `variables`.
std::vector<Pass> make_passes(const LogicalStep& step, const PassOptions& options,
                              Variables& variables);

}  // namespace passl
