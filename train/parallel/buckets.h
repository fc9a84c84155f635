#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/distributed/batch_partition.h"
#include "core/graph/graph.h"

namespace passl {

/// A stretch of a region that is summed over the ranks as one.
struct Bucket {
  std::string purpose;
  Variable stretch;
  /// With these, each rank is sure of only its own slice of the sum. They cover the whole region.
  std::optional<Shards> shards{};

  bool holds(const Variable& variable) const;
  /// Starts the sum, in the background.
  void start(Graph& graph, int rank) const;
};

/// Elements `first` to `end` of a flat variable.
Variable slice_of(Variable flat, int64_t first, int64_t end);

/// Cuts the gradients between parameters. The first layers' are ready last, when no work is left to
/// hide their journey, so their buckets are the smallest.
std::vector<Bucket> gradient_buckets(const Variables& variables, DType dtype,
                                     const std::optional<Shards>& shards);

}  // namespace passl
