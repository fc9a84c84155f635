#include "train/parallel/sharded_update.h"

#include <utility>

#include "core/operations/collective.h"
#include "core/support/error.h"
#include "train/parallel/across_ranks.h"
#include "train/parallel/buckets.h"

namespace passl {

// The padding makes all shards equal, so that sharing the weights is a single all-gather.
ShardedUpdate::ShardedUpdate(Trace& trace, const TrainingSettings& settings,
                             const ParallelConfig& config)
    : LocalUpdate(
          trace, settings, config,
          config.communicator->process_group().size() * Shards::kUnit * size_of(trace.master)),
      shards_{slice_.weights.type.elements(), config.communicator->process_group().size()},
      all_weights_(slice_.weights) {
  Variables& variables = trace.variables;
  const Variable last = variables.in(Region::parameters).back()->own_part();
  if (shards_.begin(shards_.ranks - 1) * size_of(last.type.dtype) >=
      last.offset + last.type.bytes()) {
    reject(
        "this model is too small to shard among {} ranks. Set parallel.shard_optimizer to false.",
        shards_.ranks);
  }
  const int rank = config.communicator->process_group().rank();
  for (Variable* flat :
       {&slice_.weights, &slice_.gradient, &slice_.velocity, &slice_.second_moment}) {
    if (!flat->type.present()) continue;
    *flat = slice_of(*flat, shards_.begin(rank), shards_.begin(rank + 1));
    if (flat->region == Region::optimizer || flat->region == Region::second_moments)
      variables.keep_shard(flat->region, {flat->offset, flat->offset + flat->type.bytes()});
  }
  slice_.sum_over_slices = [](Tensor own) { return all_reduce(own, "gradient norms"); };
}

void ShardedUpdate::append_weight_gather(Graph& graph) const {
  const op::Collective gather{.kind = op::Collective::all_gather,
                              .purpose = "updated weights",
                              .counts = shards_.counts(0, shards_.elements)};
  graph.update(gather, {graph.read(slice_.weights)}, {all_weights_});
}

}  // namespace passl
