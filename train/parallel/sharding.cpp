#include "train/parallel/sharding.h"

#include "core/support/error.h"
#include "train/parallel/across_ranks.h"
#include "train/parallel/buckets.h"

namespace passl {

Sharding::Sharding(Variables& variables, const OptimizerSlice& whole, const BatchPartition& layout,
                   Backend& backend, Communicator& communicator)
    : shards_{whole.weights.type.elements(), layout.ranks}, all_weights_(whole.weights) {
  const Variable& last = *variables.in(Region::parameters).back();
  if (shards_.begin(layout.ranks - 1) * size_of(last.type.dtype) >=
      last.offset + last.type.bytes()) {
    reject(
        "this model is too small to shard among {} ranks. Set parallel.shard_optimizer to false.",
        layout.ranks);
  }
  const auto own = [&](const Variable& flat) {
    return slice_of(flat, shards_.begin(layout.rank), shards_.begin(layout.rank + 1));
  };
  variables.overlay(Region::optimizer, Region::gradients);
  slice_ = {own(whole.weights), own(whole.gradient),
            variables.declare("velocity slice", own(whole.velocity).type, Region::exchange),
            whole.second_moment.type.present() ? own(whole.second_moment) : Variable{},
            [layout](Tensor term) { return all_reduce(term, layout, "gradient norms"); }};

  gather_graph_.update(gathering("the optimiser's state"), {gather_graph_.read(slice_.velocity)},
                       {whole.velocity});
  if (whole.second_moment.type.present()) {
    gather_graph_.update(gathering("the optimiser's state"),
                         {gather_graph_.read(slice_.second_moment)}, {whole.second_moment});
  }
  adopt_graph_.emit(slice_.velocity, adopt_graph_.read(own(whole.velocity)));
  gather_ = std::make_unique<Program>(backend, gather_graph_, &communicator);
  adopt_ = std::make_unique<Program>(backend, adopt_graph_);
}

op::Collective Sharding::gathering(const char* purpose) const {
  return {op::Collective::all_gather, purpose, shards_.counts(0, shards_.elements)};
}

void Sharding::append_sharing(Graph& graph) const {
  graph.update(gathering("updated weights"), {graph.read(slice_.weights)}, {all_weights_});
}

void Sharding::bind(const Store& store) {
  gather_->bind(store);
  adopt_->bind(store);
}

}  // namespace passl
