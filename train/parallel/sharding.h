#pragma once

#include "core/runtime/program.h"
#include "train/optimizer/optimizer.h"

namespace passl {

/// An optimiser of which each rank keeps one slice.
///
/// Checkpoints hold all of it, whatever the layout. So the `optimizer` region keeps its variables,
/// but lies over the gradients, whose memory is idle between steps: it is filled from the slices
/// before a save, and they are filled from it after a restore. AdamW's second moments have no idle
/// memory to lie over, so each rank has room for all, and keeps its own slice current.
class Sharding {
 public:
  /// `whole` is all_parameters.
  Sharding(Variables& variables, const OptimizerSlice& whole, const BatchPartition& layout,
           Backend& backend, Communicator& communicator);

  const Shards& shards() const { return shards_; }
  const OptimizerSlice& slice() const { return slice_; }
  /// Gives every rank the weights that the others have updated.
  void append_sharing(Graph& graph) const;

  void bind(const Store& store);
  void gather_state() const { gather_->run(); }
  void adopt_state() const { adopt_->run(); }

 private:
  op::Collective gathering(const char* purpose) const;

  Shards shards_;
  Variable all_weights_;
  OptimizerSlice slice_;
  Graph gather_graph_;
  Graph adopt_graph_;
  std::unique_ptr<Program> gather_;
  std::unique_ptr<Program> adopt_;
};

}  // namespace passl
