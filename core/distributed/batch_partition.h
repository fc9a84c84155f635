#pragma once

#include <cstdint>
#include <vector>

#include "core/graph/groups.h"
#include "core/graph/tensor_type.h"

namespace passl {

/// A run of consecutive images of the batch.
struct BatchSlice {
  int64_t first = 0;
  int64_t images = 0;
  int64_t groups = 0;  // 1 for a piece of a group that spans ranks

  int64_t end() const { return first + images; }
};

/// Who holds which images of a batch, and when.
///
/// Ranks and micro-batches get whole batch-norm groups, as evenly as can be. With fewer groups than
/// ranks, each group is shared out among neighbouring ranks instead.
struct BatchPartition {
  Groups batch;
  int ranks = 1;  // that share out the images: with a pipeline, those of one stage
  int rank = 0;
  int64_t micro_batch_size = 0;  // the most images in one; 0 for no limit

  bool groups_span_ranks() const { return batch.count < ranks; }
  /// Where groups span ranks: the group that a rank holds a piece of.
  int64_t group_of(int holder) const;

  BatchSlice part_of(int holder) const;
  BatchSlice own() const { return part_of(rank); }
  /// The least that micro_batch_size can be: the most images that a rank must hold at once.
  int64_t smallest_micro_batch() const;
  /// 0 if some rank would have no image.
  int64_t smallest_part() const;

  std::vector<BatchSlice> micro_batches_of(int holder) const;
  /// Whether any rank has several micro-batches. All ranks then work in phases, and so meet the
  /// collectives in one order.
  bool accumulates() const { return micro_batches_of(0).size() > 1; }
};

/// A flat buffer as one aligned slice for each rank.
struct Shards {
  static constexpr int64_t kUnit = kAlignment / sizeof(float);  // in elements
  int64_t elements;
  int ranks;

  int64_t begin(int rank) const;
  int64_t size(int rank) const { return begin(rank + 1) - begin(rank); }
  /// For each rank, how many of the elements from `first` to `end` it holds.
  std::vector<int64_t> counts(int64_t first, int64_t end) const;
};

}  // namespace passl
