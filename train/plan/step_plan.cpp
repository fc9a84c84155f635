#include "train/plan/step_plan.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/operations/collective.h"
#include "core/operations/updates.h"
#include "core/ops.h"
#include "train/optimizer/local_update.h"
#include "train/optimizer/loss_scale.h"
#include "train/parallel/pipeline/runner.h"
#include "train/parallel/server/server_update.h"
#include "train/parallel/sharded_update.h"
#include "train/parallel/tensor/share.h"
#include "train/step_result.h"

namespace passl {
namespace {

BatchPartition partition_of(const Groups& batch, const ParallelConfig& config) {
  BatchPartition partition{.batch = batch, .micro_batch_size = config.micro_batch_size};
  if (config.communicator != nullptr) {
    partition.ranks = config.communicator->process_group().size();
    partition.rank = config.communicator->process_group().rank();
  }
  return partition;
}

/// Chooses who updates the weights, and declares the optimiser's state in `trace`.
std::unique_ptr<UpdateStrategy> make_update_strategy(TrainingSettings settings,
                                                     const ParallelConfig& config, Trace& trace) {
  const bool has_parameters = !trace.variables.in(Region::parameters).empty();
  if (!has_parameters) {
    // A stage of frozen layers still declares the other stages' optimiser state, because snapshots
    // go by that list. It then runs plain SGD on padding, so as to take part in the stages' sums.
    declare_optimizer_state(trace, settings.optimizer);
    settings.optimizer = {};
  }
  if (config.server != nullptr)
    return std::make_unique<ServerUpdate>(trace, settings.optimizer, *config.server);
  if (config.shards_optimizer && has_parameters && partition_of(settings.batch, config).ranks > 1)
    return std::make_unique<ShardedUpdate>(trace, settings, config);
  return std::make_unique<LocalUpdate>(trace, settings, config);
}

}  // namespace

std::vector<Executor*> StepPrograms::all() const {
  std::vector<Executor*> executors;
  executors.reserve(gradients.size() + 2);
  for (const auto& executor : gradients) executors.push_back(executor.get());
  executors.push_back(update.get());
  if (adapt_loss_scale) executors.push_back(adapt_loss_scale.get());
  return executors;
}

StepPlan::StepPlan(const TrainingSettings& settings, Backend& backend,
                   const ParallelConfig& parallel_config)
    : backend_(backend),
      parallel_config_(parallel_config),
      partition_(partition_of(settings.batch, parallel_config)),
      trace_(settings.precision),
      step_(trace_, settings.backbone, settings.batch, partition_.own().images,
            settings.local_views),
      rate_(settings.rate) {
  trace_.first_block = stages().first_block(stages().own());
  trace_.last_block = stages().last_block(stages().own());
  std::optional<LossScale> loss_scale;
  if (settings.scales_loss) outputs_.loss_scale = &loss_scale.emplace(trace_).scale();

  LogicalStep logical = trace_gradients(*settings.method);
  Graph own_share;
  if (parallel_config_.tensor_rank_count() > 1)
    logical = share_of_tensor_rank(logical, parallel_config_.tensor_ranks->process_group(),
                                   trace_.variables, own_share);
  feed_ = std::make_unique<Feed>(step_, trace_, settings.color_augments, settings.seed);
  programs_.gradients.push_back(executor_for(feed_->graph(stages())));
  update_strategy_ = make_update_strategy(settings, parallel_config_, trace_);
  plan_passes(logical);
  plan_sums_over_tensor_ranks();
  if (loss_scale) {
    programs_.gradients.push_back(
        executor_for(loss_scale->unscaling(update_strategy_->gradient())));
  }

  programs_.update = executor_for(trace_update(logical));
  if (loss_scale) {
    programs_.adapt_loss_scale = executor_for(
        loss_scale->adaptation(*outputs_.loss, *outputs_.gradient_norm, *outputs_.commit));
  }
}

/// Runs the method on symbolic tensors, appends the backward pass, and lists what the step must
/// leave in variables.
LogicalStep StepPlan::trace_gradients(const Method& method) {
  const Tensor loss = method.loss(step_);
  const Tensor scale =
      outputs_.loss_scale != nullptr ? trace_.graph.read(*outputs_.loss_scale) : Tensor{};
  LogicalStep logical{.graph = &trace_.graph,
                      .sharded_inputs = step_.sources_by_image(),
                      .sums = parameter_gradients(trace_, loss, scale)};
  add_statistics(logical);
  // The loss is stored with the batch statistics, so that one all-reduce sums both.
  outputs_.stage_loss = &declare_scalar("loss", Region::batch_statistics);
  logical.sums.push_back({loss, *outputs_.stage_loss});
  for (const Step::Insertion& insertion : step_.insertions()) {
    const std::string name = "enqueued." + std::to_string(logical.gathered.size());
    logical.gathered.push_back(
        {insertion.rows,
         trace_.declare(name, insertion.rows.type(), Region::exchange, VariableKind::other)});
  }
  add_samples(logical);
  return logical;
}

/// Gives each running statistic its value for this batch: the average over all uses of its layer.
void StepPlan::add_statistics(LogicalStep& logical) {
  Variables& variables = trace_.variables;
  for (const Variable* statistic : variables.global(Region::statistics)) {
    Tensor total;
    double uses = 0;
    for (const Trace::Observation& observation : trace_.observations) {
      if (observation.statistic != statistic) continue;
      total = total ? total + observation.value : observation.value;
      ++uses;
    }
    logical.sums.push_back(
        {total / uses, variables.mirror(*statistic, Region::batch_statistics, "batch.")});
  }
}

/// Has the step keep the backbone's features and the watched embedding, for the host to sample.
void StepPlan::add_samples(LogicalStep& logical) {
  const BatchSlice own = partition_.own();
  for (const Tensor rows : {trace_.features, step_.watched()}) {
    if (!rows || (!logical.kept.empty() && logical.kept.back().value.id == rows.id)) continue;
    Variable kept = trace_.declare("sample." + std::to_string(outputs_.samples.size()),
                                   {rows.dtype(), {own.images, rows.type().columns()}},
                                   Region::exchange, VariableKind::other);
    logical.kept.push_back({rows, kept});
    // The host reads only the leading rows, which belong to the sampled images.
    const bool reports = is_held(kept) && parallel_config_.tensor_rank() == 0;
    kept.type.shape[0] =
        std::clamp<int64_t>(kSampledImages - own.first, 0, reports ? own.images : 0);
    outputs_.samples.push_back(kept);
  }
}

/// Plans the forward and backward passes, and the sums of their results over the ranks.
void StepPlan::plan_passes(const LogicalStep& logical) {
  const Communicators communicators = parallel_config_.communicators();
  const bool ranks_sum_gradients = !update_strategy_->sums_gradients();
  std::vector<Bucket> buckets =
      gradient_buckets(trace_.variables, trace_.master, update_strategy_->shards());
  const size_t first_reduced = ranks_sum_gradients ? 0 : buckets.size();
  buckets.push_back(
      {"the loss and batch statistics", flat(Region::batch_statistics, Region::batch_statistics)});

  const PassOptions options{.partition = partition_,
                            .buckets = buckets,
                            .overlaps_reductions = !divides_model() && ranks_sum_gradients,
                            .holds_block = [this](int block) { return trace_.holds(block); }};
  std::vector<Pass> passes = make_passes(logical, options, trace_.variables);
  if (parallel_config_.recompute != Recompute::none) {
    for (Pass& pass : passes)
      pass.graph = with_recomputation(*pass.graph, parallel_config_.recompute, stages().cuts);
  }
  programs_.gradients.push_back(
      stages().count() == 1 ? make_sequential_executor(std::move(passes), backend_, communicators)
                            : make_stage_executor(passes, backend_, communicators, stages()));
  if (options.overlaps_reductions || partition_.ranks == 1) return;

  // A pipeline stage starts its sums after its last transfer, while earlier stages are still busy.
  // Tensor ranks wait too, because two communicators must never be at work together.
  auto graph = std::make_unique<Graph>();
  for (const Bucket& bucket : std::span(buckets).subspan(first_reduced))
    bucket.start_reduction(*graph, partition_.rank);
  graph->update(op::Collective{op::Collective::wait}, {}, {});
  programs_.gradients.push_back(executor_for(std::move(graph)));
}

/// The passes leave each tensor rank a term of the gradient of every parameter that is not split.
/// Adding those up also keeps the ranks' copies equal, even if their kernels round differently.
void StepPlan::plan_sums_over_tensor_ranks() {
  const auto count = static_cast<int64_t>(trace_.variables.unsplit_bytes(Region::parameters) /
                                          size_of(trace_.master));
  if (parallel_config_.tensor_rank_count() == 1 || count == 0) return;
  const Variable terms = slice_of(flat(Region::gradients, Region::parameters), 0, count);
  const op::Collective sum{.kind = op::Collective::all_reduce,
                           .purpose = "the gradients of whole layers",
                           .counts = {count},
                           .among = op::Collective::tensor_ranks};
  auto graph = std::make_unique<Graph>();
  graph->update(sum, {graph->read(terms)}, {terms});
  programs_.gradients.push_back(executor_for(std::move(graph)));
}

/// Traces every change of state. One flag, `commit`, guards all of them, so a batch that is not
/// finite leaves no trace.
std::unique_ptr<Graph> StepPlan::trace_update(const LogicalStep& logical) {
  auto graph = std::make_unique<Graph>();
  const Scheduler scheduled = [&](const std::string& name, Schedule schedule) {
    update_schedules_.push_back({&declare_scalar(name), std::move(schedule)});
    return graph->read(*update_schedules_.back().variable);
  };
  outputs_.loss = outputs_.stage_loss;
  outputs_.gradient_norm = &declare_scalar("gradient_norm");
  outputs_.commit = &declare_scalar("commit");
  UpdateVariables variables{
      .batch_statistics = flat(Region::batch_statistics, Region::batch_statistics),
      .loss = *outputs_.stage_loss,
      .gradient_norm = *outputs_.gradient_norm,
      .commit = *outputs_.commit};
  for (const Variable* rows : step_.unit_rows()) {
    require(rows->split.axis != Split::columns, "the rows of {} are cut apart", rows->name);
    variables.unit_rows.push_back(rows->own_part());
  }
  trace_derived_state(logical, update_strategy_->trace(*graph, variables, scheduled), scheduled);

  if (stages().count() > 1) {
    outputs_.loss = &declare_scalar("loss of all stages");
    graph->emit(*outputs_.loss,
                sum_over_stages(graph->read(*outputs_.stage_loss), stages(), "the loss"));
  }
  return graph;
}

/// Appends the updates that follow the optimiser's: running statistics, the teacher and the queues.
void StepPlan::trace_derived_state(const LogicalStep& logical, Tensor commit,
                                   const Scheduler& scheduled) {
  Graph& graph = *commit.graph;
  const auto move_towards = [&](Region average, Region source, Tensor weight) {
    if (trace_.variables.bytes(average) == 0) return;
    graph.update(op::MovingAverage{}, {commit, graph.read(flat(source, average)), weight},
                 {flat(average, average)});
  };
  move_towards(Region::statistics, Region::batch_statistics,
               affine(commit, 0, kStatisticUpdateRate));
  if (const Schedule& momentum = step_.teacher_momentum()) {
    // The host subtracts in double: from an fp32 momentum of 0.999, 1 - momentum keeps four digits.
    const Tensor weight = scheduled("teacher_weight", [=](int64_t i) { return 1 - momentum(i); });
    move_towards(Region::teacher, Region::parameters, weight);
    move_towards(Region::teacher_statistics, Region::statistics, weight);
  }
  for (size_t i = 0; i < logical.gathered.size() && stages().is_last(); ++i) {
    const Queue& queue = step_.insertions()[i].queue;
    graph.update(op::Enqueue{}, {commit, graph.read(logical.gathered[i].variable)},
                 {*queue.storage, *queue.position});
  }
}

std::unique_ptr<Executor> StepPlan::executor_for(std::unique_ptr<Graph> graph) const {
  std::vector<Pass> passes;
  passes.push_back({std::move(graph)});
  return make_sequential_executor(std::move(passes), backend_, parallel_config_.communicators());
}

const Variable& StepPlan::declare_scalar(const std::string& name, Region region) {
  return trace_.variables.declare(name, {trace_.master, {}}, region);
}

Variable StepPlan::flat(Region region, Region extent) const {
  return trace_.variables.flat(region, extent, trace_.master);
}

size_t StepPlan::activation_bytes() const {
  size_t largest = 0;
  for (const Executor* executor : programs_.all())
    largest = std::max(largest, executor->arena_bytes());
  return largest;
}

size_t StepPlan::memory_bytes() const {
  size_t bytes = variables().total_bytes() + activation_bytes();
  if (!backend_.runs_ahead() || !trace_.holds(0)) return bytes;
  // A GPU receives the next batches' views while it works on this one.
  for (const Variable* view : step_.views()) bytes += kTransfersInFlight * view->type.bytes();
  return bytes;
}

size_t StepPlan::sent_bytes() const {
  size_t bytes = update_strategy_->sent_bytes();
  for (const Executor* executor : programs_.all()) bytes += executor->sent_bytes();
  return bytes;
}

double StepPlan::idle_share() const {
  double share = 0;
  for (const Executor* executor : programs_.all()) share += executor->idle_share();
  return share;
}

}  // namespace passl
