// Gradient buckets: ranges of a flat buffer that are each summed over the ranks by one collective,
// which can start while the backward pass is still filling the others.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/distributed/batch_partition.h"
#include "core/graph/graph.h"

namespace passl {

struct Bucket {
  /// Names the bucket in error messages.
  std::string purpose;
  /// The bucket's part of its region, as a vector.
  Variable range;
  /// If this is set, a rank can rely on the sum only within its own shard. The shards divide the
  /// whole region, not this bucket.
  std::optional<Shards> shards{};

  bool holds(const Variable& variable) const;
  /// Appends the collective that sums the bucket. It runs in the background until the graph waits.
  void start_reduction(Graph& graph, int rank) const;
};

/// Returns the elements from `first` up to `end` of a flat variable.
Variable slice_of(Variable flat, int64_t first, int64_t end);

/// Cuts the gradients into buckets, at the boundaries between parameters. The first layers'
/// gradients are ready last, when no computation is left to overlap with their reduction, so their
/// buckets are the smallest.
std::vector<Bucket> gradient_buckets(const Variables& variables, DType dtype,
                                     const std::optional<Shards>& shards);

}  // namespace passl
