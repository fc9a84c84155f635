#include "train/optimizer/local_update.h"

#include <utility>

#include "core/ops.h"
#include "train/parallel/tensor/resplit.h"

namespace passl {

LocalUpdate::LocalUpdate(Trace& trace, const TrainingSettings& settings,
                         const ParallelConfig& config, size_t multiple_bytes)
    : slice_(declare_optimizer_state(trace, settings.optimizer, multiple_bytes)),
      variables_(trace.variables),
      optimizer_(settings.optimizer),
      rate_(settings.rate),
      stages_(config.stages) {
  slice_.tensor_ranks = config.tensor_rank_count();
}

// The norm and the batch statistics are summed over all ranks before the flag is computed from
// them, so the ranks agree on whether to commit.
Tensor LocalUpdate::trace(Graph& graph, const UpdateVariables& variables,
                          const Scheduler& scheduled) {
  slice_.sum_over_stages = [this](Tensor own) {
    return sum_over_stages(own, stages_, "gradient norms");
  };
  const OptimizerUpdate update(optimizer_, variables_, slice_, graph);
  const Tensor norm = update.gradient_norm();
  const Tensor statistics = sum_over_tensor_ranks(sum(graph.read(variables.batch_statistics)),
                                                  slice_.tensor_ranks, "batch statistics");
  const Tensor commit = is_finite(norm + sum_over_stages(statistics, stages_, "batch statistics"));
  update.append(scheduled("rate", rate_), commit, scheduled);
  append_weight_gather(graph);
  keep_unit_rows(variables.unit_rows, commit);

  graph.emit(variables.gradient_norm, norm);
  graph.emit(variables.commit, commit);
  return commit;
}

}  // namespace passl
