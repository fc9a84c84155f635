// The update strategy that shards the optimiser over the data-parallel ranks.
#pragma once

#include <memory>

#include "core/runtime/program.h"
#include "train/optimizer/local_update.h"

namespace passl {

/// Each rank keeps the optimiser's state for one shard of the parameters, and updates that shard.
/// An all-gather then gives every rank all the new weights.
class ShardedUpdate final : public LocalUpdate {
 public:
  /// `trace` must outlive the strategy.
  ShardedUpdate(Trace& trace, const TrainingSettings& settings, const ParallelConfig& config);

  std::optional<Shards> shards() const override { return shards_; }

 private:
  void append_weight_gather(Graph& graph) const override;

  Shards shards_;
  Variable all_weights_;
};

}  // namespace passl
