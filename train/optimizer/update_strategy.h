// The interface between a step and whoever holds the optimiser's state. There is one optimiser
// (update.h); the three strategies differ only in who applies it to which slice of the parameters.
//
//   LocalUpdate    every rank updates all the parameters that it holds
//   ShardedUpdate  each data-parallel rank updates one shard, and the weights are all-gathered
//   ServerUpdate   parameter servers make the update, and send the weights back
#pragma once

#include <optional>
#include <vector>

#include "core/distributed/batch_partition.h"
#include "core/runtime/store.h"
#include "train/optimizer/update.h"

namespace passl {

/// The variables of a step that an update reads or writes, besides the optimiser's own.
struct UpdateVariables {
  /// All of Region::batch_statistics as one vector, with the loss. It has been summed over ranks.
  Variable batch_statistics{};
  Variable loss{};
  /// The strategy leaves the norm of the whole gradient here.
  Variable gradient_norm{};
  /// The strategy leaves 1 here if the gradient and the batch statistics are finite, and else 0.
  Variable commit{};
  /// The parameters whose rows are scaled back to unit length after each update.
  std::vector<Variable> unit_rows{};
};

/// The defaults describe a strategy whose state is always in this rank's store.
class UpdateStrategy {
 public:
  virtual ~UpdateStrategy() = default;

  // Planning

  /// The flat slice of the gradient that this rank passes to the optimiser.
  virtual const Variable& gradient() const = 0;
  /// If a rank needs only its own shard of the summed gradient, this says where the shards lie.
  virtual std::optional<Shards> shards() const { return std::nullopt; }
  /// Whether the strategy adds up the ranks' gradients itself, so that the step must not.
  virtual bool sums_gradients() const { return false; }
  /// Whether other trainers move the weights without waiting for this one.
  virtual bool is_asynchronous() const { return false; }
  /// What this rank sends in a step by other means than its graphs' collectives.
  virtual size_t sent_bytes() const { return 0; }
  /// Appends this rank's part of the update to `graph`, and returns the commit flag as a scalar.
  virtual Tensor trace(Graph& graph, const UpdateVariables& variables,
                       const Scheduler& scheduled) = 0;

  // Running

  /// This is called at the start of step `index`, before the gradients' memory is written.
  virtual void before_gradients(Store& /*store*/, int64_t /*index*/) {}
  /// This is called between the backward pass and the graph that `trace` appended to.
  virtual void after_gradients(Store& /*store*/) {}
  /// Whether the store's share of the optimiser's state is current, as a checkpoint needs it.
  virtual bool store_is_current() const { return true; }
  /// Makes `store_is_current` true. All ranks must call it together, between steps.
  virtual void gather_state(Store& /*store*/) {}
};

}  // namespace passl
