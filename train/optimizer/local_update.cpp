#include "train/optimizer/local_update.h"

#include <utility>

#include "core/ops.h"

namespace passl {

LocalUpdate::LocalUpdate(Trace& trace, const Optimizer& optimizer, Schedule rate, Stages stages,
                         size_t multiple_bytes)
    : slice_(declare_optimizer_state(trace, optimizer, multiple_bytes)),
      variables_(trace.variables),
      optimizer_(optimizer),
      rate_(std::move(rate)),
      stages_(std::move(stages)) {}

// The norm and the batch statistics are summed over all ranks before the flag is computed from
// them, so the ranks agree on whether to commit.
Tensor LocalUpdate::trace(Graph& graph, const UpdateVariables& variables,
                          const Scheduler& scheduled) {
  slice_.sum_over_stages = [this](Tensor own) {
    return sum_over_stages(own, stages_, "gradient norms");
  };
  const OptimizerUpdate update(optimizer_, variables_, slice_, graph);
  const Tensor norm = update.gradient_norm();
  const Tensor statistics = sum(graph.read(variables.batch_statistics));
  const Tensor commit = is_finite(norm + sum_over_stages(statistics, stages_, "batch statistics"));
  update.append(scheduled("rate", rate_), commit, scheduled);
  append_weight_gather(graph);
  keep_unit_rows(variables.unit_rows, commit);

  graph.emit(variables.gradient_norm, norm);
  graph.emit(variables.commit, commit);
  return commit;
}

}  // namespace passl
