#pragma once

// How a batch is divided among ranks and micro-batches, and how a flat buffer is sharded.

#include <cstdint>
#include <vector>

#include "core/graph/groups.h"
#include "core/graph/tensor_type.h"

namespace passl {

/// A range of consecutive images of the batch.
struct BatchSlice {
  int64_t first = 0;
  int64_t images = 0;
  int64_t groups = 0;  // batch-norm groups; a piece of a group that spans ranks counts as 1

  int64_t end() const { return first + images; }
};

/// Says which images of a batch each rank holds, and in which micro-batches.
///
/// Ranks and micro-batches get whole batch-norm groups, as evenly as possible. If there are fewer
/// groups than ranks, each group is instead split among neighbouring ranks.
struct BatchPartition {
  Groups batch;
  int ranks = 1;  // the data-parallel ranks; with a pipeline, those of one stage
  int rank = 0;
  int64_t micro_batch_size = 0;  // the most images in a micro-batch; 0 for no limit

  bool groups_span_ranks() const { return batch.count < ranks; }
  /// Returns the group that a rank holds a piece of. It applies only if groups span ranks.
  int64_t group_of(int of_rank) const;

  BatchSlice part_of(int of_rank) const;
  BatchSlice own() const { return part_of(rank); }
  /// Returns the lowest possible micro_batch_size: the most images that any rank cannot avoid
  /// holding at once.
  int64_t smallest_micro_batch() const;
  /// Returns the number of images of the rank that has fewest, which may be 0.
  int64_t smallest_part() const;

  std::vector<BatchSlice> micro_batches_of(int of_rank) const;
  /// Returns whether any rank has several micro-batches. If so, all ranks run the step in phases,
  /// so that they reach the collectives in the same order.
  bool accumulates() const { return micro_batches_of(0).size() > 1; }
};

/// Divides a flat buffer into one aligned shard for each rank.
struct Shards {
  static constexpr int64_t kUnit = kAlignment / sizeof(float);  // shards start at multiples of this
  int64_t elements;
  int ranks;

  int64_t begin(int rank) const;
  int64_t size(int rank) const { return begin(rank + 1) - begin(rank); }
  /// Counts, for each rank, how many of the elements in [first, end) it holds.
  std::vector<int64_t> counts(int64_t first, int64_t end) const;
};

}  // namespace passl
