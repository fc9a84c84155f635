#include "train/parallel/sharded_update.h"

#include <utility>

#include "core/operations/collective.h"
#include "core/support/error.h"
#include "train/parallel/across_ranks.h"
#include "train/parallel/buckets.h"

namespace passl {

// The padding makes all shards equal, so that sharing the weights is a single all-gather.
ShardedUpdate::ShardedUpdate(Trace& trace, const Optimizer& optimizer, const Schedule& rate,
                             const Stages& stages, Backend& backend, Communicator& communicator)
    : LocalUpdate(trace, optimizer, rate, stages,
                  communicator.process_group().size() * Shards::kUnit * size_of(trace.master)),
      shards_{slice_.weights.type.elements(), communicator.process_group().size()},
      all_weights_(slice_.weights) {
  Variables& variables = trace.variables;
  const Variable& last = *variables.in(Region::parameters).back();
  if (shards_.begin(shards_.ranks - 1) * size_of(last.type.dtype) >=
      last.offset + last.type.bytes()) {
    reject(
        "this model is too small to shard among {} ranks. Set parallel.shard_optimizer to false.",
        shards_.ranks);
  }
  const int rank = communicator.process_group().rank();
  const auto shard_of = [&](const Variable& flat) {
    return slice_of(flat, shards_.begin(rank), shards_.begin(rank + 1));
  };
  const OptimizerSlice whole = slice_;
  const bool has_second_moment = whole.second_moment.type.present();
  variables.overlay(Region::optimizer, Region::gradients);
  slice_ = {.weights = shard_of(whole.weights),
            .gradient = shard_of(whole.gradient),
            .velocity = variables.declare("velocity slice", shard_of(whole.velocity).type,
                                          Region::exchange),
            .second_moment = has_second_moment ? shard_of(whole.second_moment) : Variable{},
            .sum_over_slices = [](Tensor own) { return all_reduce(own, "gradient norms"); }};

  append_gather(gather_graph_, slice_.velocity, whole.velocity, "the optimiser's state");
  if (has_second_moment)
    append_gather(gather_graph_, slice_.second_moment, whole.second_moment,
                  "the optimiser's state");
  take_shard_graph_.emit(slice_.velocity, take_shard_graph_.read(shard_of(whole.velocity)));
  gather_ = std::make_unique<Program>(backend, gather_graph_, &communicator);
  take_shard_ = std::make_unique<Program>(backend, take_shard_graph_);
}

void ShardedUpdate::append_gather(Graph& graph, const Variable& shard, const Variable& whole,
                                  const char* purpose) const {
  const op::Collective gather{.kind = op::Collective::all_gather,
                              .purpose = purpose,
                              .counts = shards_.counts(0, shards_.elements)};
  graph.update(gather, {graph.read(shard)}, {whole});
}

void ShardedUpdate::append_weight_gather(Graph& graph) const {
  append_gather(graph, slice_.weights, all_weights_, "updated weights");
}

void ShardedUpdate::bind(const Store& store) {
  gather_->bind(store);
  take_shard_->bind(store);
}

// The whole velocity may have just been restored, and the gradients are about to overwrite it.
void ShardedUpdate::before_gradients(Store& /*store*/, int64_t /*index*/) {
  if (std::exchange(store_is_current_, false)) take_shard_->run();
}

void ShardedUpdate::gather_state(Store& /*store*/) {
  store_is_current_ = true;
  gather_->run();
}

}  // namespace passl
