// The update strategy that shards the optimiser over the data-parallel ranks.
#pragma once

#include <memory>

#include "core/runtime/program.h"
#include "train/optimizer/local_update.h"

namespace passl {

/// Each rank keeps the velocity of one shard of the parameters and updates that shard. An
/// all-gather then gives every rank all the new weights.
///
/// A checkpoint holds the whole optimiser state, whatever the layout. Region::optimizer therefore
/// keeps its variables, but shares its memory with the gradients, which are idle between steps. It
/// is filled from the shards before a save, and they are filled from it after a restore. There is
/// no idle memory left for AdamW's second moments, so each rank allocates all of those and keeps
/// only its own shard current.
class ShardedUpdate final : public LocalUpdate {
 public:
  /// `trace`, `backend` and `communicator` must outlive the strategy.
  ShardedUpdate(Trace& trace, const Optimizer& optimizer, const Schedule& rate,
                const Stages& stages, Backend& backend, Communicator& communicator);

  std::optional<Shards> shards() const override { return shards_; }

  void bind(const Store& store) override;
  void before_gradients(Store& store, int64_t index) override;
  bool store_is_current() const override { return store_is_current_; }
  void gather_state(Store& store) override;

 private:
  void append_weight_gather(Graph& graph) const override;
  void append_gather(Graph& graph, const Variable& shard, const Variable& whole,
                     const char* purpose) const;

  Shards shards_;
  Variable all_weights_;
  Graph gather_graph_;
  Graph take_shard_graph_;
  std::unique_ptr<Program> gather_;      // fills the whole state from every rank's shard
  std::unique_ptr<Program> take_shard_;  // fills this rank's shard from the whole state
  bool store_is_current_ = true;
};

}  // namespace passl
