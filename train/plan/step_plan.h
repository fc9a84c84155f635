// Traces a method once, and turns the trace into the programs that this rank replays in each step.
#pragma once

#include <memory>
#include <vector>

#include "train/feed.h"
#include "train/optimizer/update_strategy.h"
#include "train/plan/executor.h"
#include "train/settings.h"

namespace passl {

/// One rank's programs for a step, in the order in which they run.
struct StepPrograms {
  /// These take the batch to the gradients: colour augmentation, the forward and backward passes,
  /// the sums over ranks, and the removal of the loss scale.
  std::vector<std::unique_ptr<Executor>> gradients;
  /// This changes the weights, the running statistics, the teacher and the queues.
  std::unique_ptr<Executor> update;
  /// This is null if the loss is not scaled.
  std::unique_ptr<Executor> adapt_loss_scale;

  std::vector<Executor*> all() const;
};

/// The variables that the host reads after a step. All but the samples are scalars.
struct StepOutputs {
  const Variable* loss = nullptr;
  /// The loss that this rank computed, which is 0 on every pipeline stage but the last.
  const Variable* stage_loss = nullptr;
  const Variable* gradient_norm = nullptr;
  /// This is 1 if the step changed the state, and 0 if some value was not finite.
  const Variable* commit = nullptr;
  /// This is null if the loss is not scaled.
  const Variable* loss_scale = nullptr;
  /// Each is [rows, columns], with a row for each sampled image that this rank holds.
  std::vector<Variable> samples;
};

/// A training step, traced and planned for this rank. Making one allocates no tensor and talks to
/// no other rank, so a caller can try several layouts and compare their sizes.
class StepPlan {
 public:
  /// `backend`, and whatever `parallel_config` points to, must outlive the plan.
  StepPlan(const TrainingSettings& settings, Backend& backend,
           const ParallelConfig& parallel_config = {});

  const BatchPartition& partition() const { return partition_; }
  const Stages& stages() const { return parallel_config_.stages; }
  const Variables& variables() const { return trace_.variables; }
  /// Whether this rank holds only a part of the network's weights.
  bool divides_model() const {
    return stages().count() > 1 || parallel_config_.tensor_rank_count() > 1;
  }
  /// Whether it holds only a part of the weights, or of the optimiser's state.
  bool divides_state() const { return divides_model() || update_strategy_->shards().has_value(); }
  bool is_asynchronous() const { return update_strategy_->is_asynchronous(); }

  // What the method needs from the loader

  size_t view_count() const { return step_.views().size(); }
  bool wants_boxes() const { return !step_.boxes().empty(); }
  bool wants_labels() const { return step_.label_input() != nullptr; }

  // What a step costs

  /// The size of the arena that holds the activations and the kernels' workspaces.
  size_t activation_bytes() const;
  /// All the device memory that the step needs: variables, activations and staged batches.
  size_t memory_bytes() const;
  /// What this rank sends to the others in a step, assuming that collectives go round a ring.
  size_t sent_bytes() const;
  /// The fraction of a step that a pipeline's ranks can expect to spend waiting for one another.
  double idle_share() const;

  // What a StepRunner needs

  Backend& backend() const { return backend_; }
  const ParallelConfig& parallel_config() const { return parallel_config_; }
  const Feed& feed() const { return *feed_; }
  const StepPrograms& programs() const { return programs_; }
  const StepOutputs& outputs() const { return outputs_; }
  UpdateStrategy& update_strategy() { return *update_strategy_; }
  /// The scalars that the host sends before the forward pass, such as a temperature.
  const std::vector<Step::Scheduled>& method_schedules() const { return step_.schedules(); }
  /// The scalars that the host sends before the update, such as the learning rate.
  const std::vector<Step::Scheduled>& update_schedules() const { return update_schedules_; }
  double rate(int64_t index) const { return rate_(index); }

 private:
  LogicalStep trace_gradients(const Method& method);
  void add_statistics(LogicalStep& logical);
  void add_samples(LogicalStep& logical);
  void plan_passes(const LogicalStep& logical);
  void plan_sums_over_tensor_ranks();
  std::unique_ptr<Graph> trace_update(const LogicalStep& logical);
  void trace_derived_state(const LogicalStep& logical, Tensor commit, const Scheduler& scheduled);

  std::unique_ptr<Executor> executor_for(std::unique_ptr<Graph> graph) const;
  const Variable& declare_scalar(const std::string& name, Region region = Region::exchange);
  Variable flat(Region region, Region extent) const;

  Backend& backend_;
  ParallelConfig parallel_config_;
  BatchPartition partition_;
  Trace trace_;
  Step step_;
  Schedule rate_;
  std::unique_ptr<Feed> feed_;
  std::unique_ptr<UpdateStrategy> update_strategy_;
  std::vector<Step::Scheduled> update_schedules_;
  StepOutputs outputs_;
  StepPrograms programs_;
};

}  // namespace passl
