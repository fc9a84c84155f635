#include "train/trainer.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/ops.h"
#include "train/parallel/pipeline/runner.h"

namespace passl {
namespace {

/// How far running statistics move towards the batch's in each step.
constexpr double kStatisticsWeight = 0.1;

BatchPartition layout_of(const TrainingSettings& settings, const ParallelConfig& parallel_config) {
  BatchPartition layout{.batch = settings.batch,
                        .micro_batch_size = parallel_config.micro_batch_size};
  if (parallel_config.communicator != nullptr) {
    layout.ranks = parallel_config.communicator->process_group().size();
    layout.rank = parallel_config.communicator->process_group().rank();
  }
  return layout;
}

/// The whole network's step, with no layout.
struct Outline {
  explicit Outline(const TrainingSettings& settings)
      : trace(settings.precision),
        step(trace, settings.backbone, settings.batch, 0, settings.local_views) {
    parameter_gradients(trace, settings.method->loss(step));
  }

  Trace trace;
  Step step;
};

}  // namespace

std::vector<int> balanced_cuts(const TrainingSettings& settings, int stages) {
  return balanced_cuts(Outline(settings).trace.graph,
                       static_cast<int>(settings.backbone.block_names().size()), stages);
}

ServerPlan server_plan_for(const TrainingSettings& settings) {
  const Outline outline(settings);
  const Variables& variables = outline.trace.variables;
  ServerPlan plan{{}, outline.trace.master, settings.optimizer, settings.rate};
  for (const Variable* parameter : variables.in(Region::parameters)) {
    const bool has_unit_rows =
        std::ranges::count(outline.step.unit_rows(), parameter->offset, &Variable::offset) > 0;
    plan.parameters.push_back({parameter->name, parameter->type.elements(),
                               has_unit_rows ? parameter->type.columns() : 0,
                               belongs_to_norm(*parameter, variables)});
  }
  return plan;
}

Trainer::Trainer(const TrainingSettings& settings, Backend& backend,
                 const ParallelConfig& parallel_config)
    : backend_(backend),
      communicator_(parallel_config.communicator),
      stages_(parallel_config.stages),
      layout_(layout_of(settings, parallel_config)),
      trace_(settings.precision),
      step_(trace_, settings.backbone, settings.batch, layout_.own().images, settings.local_views),
      rate_(settings.rate) {
  trace_.first_unit = stages_.first_unit(stages_.own());
  trace_.last_unit = stages_.last_unit(stages_.own());
  if (settings.scales_loss) loss_scale_.emplace(trace_);
  const Work work = describe_work(*settings.method);
  feed_ = std::make_unique<Feed>(step_, trace_, settings.color_augments);
  add_executor(feed_->graph(stages_));

  // A stage of frozen layers updates only padding, so as to take part in the stages' sums.
  const bool learns = !trace_.variables.in(Region::parameters).empty();
  const Optimizer optimizer = learns ? settings.optimizer : Optimizer{};
  if (!learns) all_parameters(trace_, settings.optimizer);  // it must know the others' all the same
  const OptimizerSlice slice = divide_optimizer(optimizer, parallel_config);
  add_passes(work, parallel_config.recompute);
  if (loss_scale_) add_executor(loss_scale_->unscaling(slice.gradient));
  update_ = executors_.size();
  add_executor(trace_update(optimizer, slice, work));
  if (loss_scale_) add_executor(loss_scale_->adaptation(*loss_, *gradient_norm_, *commit_));
}

OptimizerSlice Trainer::divide_optimizer(const Optimizer& optimizer,
                                         const ParallelConfig& parallel_config) {
  Variables& variables = trace_.variables;
  const bool shards = parallel_config.shards_optimizer && layout_.ranks > 1 &&
                      !variables.in(Region::parameters).empty();
  // Equal shards make the sharing of the weights a single all-gather.
  const size_t unit = shards ? layout_.ranks * Shards::kUnit * size_of(trace_.master) : kAlignment;
  OptimizerSlice slice = all_parameters(trace_, optimizer, unit);
  if (parallel_config.server != nullptr) {
    served_ = std::make_unique<ServedOptimizer>(variables, slice, *parallel_config.server);
  } else if (shards) {
    sharding_ = std::make_unique<Sharding>(variables, slice, layout_, backend_, *communicator_);
    slice = sharding_->slice();
  }
  slice.over_stages = [this](Tensor own) {
    return sum_over_stages(own, stages_, "gradient norms");
  };
  return slice;
}

void Trainer::add_passes(Work work, Recompute recompute) {
  Variables& variables = trace_.variables;
  std::vector<Bucket> buckets = gradient_buckets(
      variables, trace_.master, sharding_ ? std::optional(sharding_->shards()) : std::nullopt);
  const size_t first_shared = served_ ? buckets.size() : 0;  // servers add up the gradients
  buckets.push_back(
      {"the loss and batch statistics", flat(Region::batch_statistics, Region::batch_statistics)});
  work.is_own = [this](int unit) { return trace_.holds(unit); };
  work.starts_buckets = stages_.count() == 1 && !served_;

  std::vector<Pass> passes = make_passes(work, buckets, layout_, variables);
  for (Pass& pass : passes) {
    if (recompute != Recompute::none)
      pass.graph = recomputing(*pass.graph, recompute, stages_.cuts);
  }
  executors_.push_back(stages_.count() == 1
                           ? in_turn(std::move(passes), backend_, communicator_, nullptr)
                           : as_stage(passes, backend_, communicator_, stages_));
  if (work.starts_buckets || layout_.ranks == 1) return;

  // A stage's sums set out after its last transfer, while earlier stages are still at work.
  auto graph = std::make_unique<Graph>();
  for (const Bucket& bucket : std::span(buckets).subspan(first_shared))
    bucket.start(*graph, layout_.rank);
  graph->update(op::Collective{op::Collective::wait}, {}, {});
  add_executor(std::move(graph));
}

void Trainer::add_executor(std::unique_ptr<Graph> graph) {
  std::vector<Pass> passes;
  passes.push_back({std::move(graph)});
  executors_.push_back(in_turn(std::move(passes), backend_, communicator_, stages_.communicator));
}

Work Trainer::describe_work(const Method& method) {
  const Tensor loss = method.loss(step_);
  const Tensor scale = loss_scale_ ? trace_.graph.read(loss_scale_->scale()) : Tensor{};
  Work work{&trace_.graph, step_.sources_by_image(), parameter_gradients(trace_, loss, scale), {}};
  add_statistics(work);
  own_loss_ = &scalar("loss", Region::batch_statistics);  // which it crosses the network with
  work.sums.push_back({loss, *own_loss_});
  for (const Step::Insertion& insertion : step_.insertions()) {
    const std::string name = "enqueued." + std::to_string(work.gathered.size());
    work.gathered.push_back(
        {insertion.rows, trace_.declare(name, insertion.rows.type(), Region::exchange)});
  }
  add_samples(work);
  return work;
}

void Trainer::add_samples(Work& work) {
  const BatchSlice own = layout_.own();
  for (const Tensor rows : {trace_.features, step_.watched()}) {
    if (!rows || (!work.kept.empty() && work.kept.back().value.id == rows.id)) continue;
    Variable held =
        trace_.declare("sample." + std::to_string(samples_.size()),
                       {rows.dtype(), {own.images, rows.type().columns()}}, Region::exchange);
    work.kept.push_back({rows, held});
    held.type.shape[0] =
        std::clamp<int64_t>(kSampledImages - own.first, 0, is_held(held) ? own.images : 0);
    samples_.push_back(held);
  }
}

/// Averages what each layer saw, over all its uses.
void Trainer::add_statistics(Work& work) {
  Variables& variables = trace_.variables;
  for (const Variable* statistic : variables.whole(Region::statistics)) {
    Tensor total;
    double uses = 0;
    for (const Trace::Observation& seen : trace_.observations) {
      if (seen.statistic != statistic) continue;
      total = total ? total + seen.value : seen.value;
      ++uses;
    }
    work.sums.push_back(
        {total / uses, variables.mirror(*statistic, Region::batch_statistics, "batch.")});
  }
}

/// All that it reads is the same on every rank by now, so the ranks agree on whether to commit.
std::unique_ptr<Graph> Trainer::trace_update(const Optimizer& optimizer,
                                             const OptimizerSlice& slice, const Work& work) {
  auto graph = std::make_unique<Graph>();
  const Scheduler scheduled = [&](const std::string& name, Schedule schedule) {
    update_schedules_.push_back({&scalar(name), std::move(schedule)});
    return graph->read(*update_schedules_.back().variable);
  };
  loss_ = own_loss_;
  gradient_norm_ = &scalar("gradient_norm");
  commit_ = &scalar("commit");
  if (served_) {  // both come from the server
    trace_followers(work, graph->read(*commit_), scheduled);
    return graph;
  }

  const Update update(optimizer, trace_.variables, slice, *graph);
  const Tensor norm = update.gradient_norm();
  // One flag guards every change of state, so a bad batch leaves no trace anywhere.
  const Tensor seen = sum(graph->read(flat(Region::batch_statistics, Region::batch_statistics)));
  const Tensor commit = is_finite(norm + sum_over_stages(seen, stages_, "batch statistics"));
  update.append(norm, scheduled("rate", rate_), commit, scheduled);
  if (sharding_) sharding_->append_sharing(*graph);
  keep_unit_rows(step_.unit_rows(), commit);
  trace_followers(work, commit, scheduled);

  graph->emit(*gradient_norm_, norm);
  graph->emit(*commit_, commit);
  if (stages_.count() > 1) {
    loss_ = &scalar("loss of all stages");
    graph->emit(*loss_, sum_over_stages(graph->read(*own_loss_), stages_, "the loss"));
  }
  return graph;
}

/// What follows the new weights: running statistics, the teacher and the queues.
void Trainer::trace_followers(const Work& work, Tensor commit, const Scheduler& scheduled) {
  Graph& graph = *commit.graph;
  const auto move_towards = [&](Region average, Region source, Tensor weight) {
    if (trace_.variables.bytes(average) == 0) return;
    graph.update(op::MovingAverage{}, {commit, graph.read(flat(source, average)), weight},
                 {flat(average, average)});
  };
  move_towards(Region::statistics, Region::batch_statistics, affine(commit, 0, kStatisticsWeight));
  if (const Schedule& momentum = step_.teacher_momentum()) {
    // 1 - momentum is taken in double: from an fp32 momentum of 0.999 it would keep four digits.
    const Tensor weight = scheduled("teacher_weight", [=](int64_t i) { return 1 - momentum(i); });
    move_towards(Region::teacher, Region::parameters, weight);
    move_towards(Region::teacher_statistics, Region::statistics, weight);
  }
  for (size_t i = 0; i < work.gathered.size() && stages_.is_last(); ++i) {
    const Queue& queue = step_.insertions()[i].queue;
    graph.update(op::Enqueue{}, {commit, graph.read(work.gathered[i].variable)},
                 {*queue.storage, *queue.position});
  }
}

const Variable& Trainer::scalar(const std::string& name, Region region) {
  return trace_.variables.declare(name, {trace_.master, {}}, region);
}

Variable Trainer::flat(Region region, Region extent) const {
  return trace_.variables.flat(region, extent, trace_.master);
}

size_t Trainer::activation_bytes() const {
  size_t largest = 0;
  for (const auto& executor : executors_) largest = std::max(largest, executor->arena_bytes());
  return largest;
}

size_t Trainer::memory_bytes() const {
  size_t bytes = variables().total_bytes() + activation_bytes();
  if (!runs_ahead() || !trace_.holds(0)) return bytes;
  for (const Variable* view : step_.views()) bytes += kTransfersInFlight * view->type.bytes();
  return bytes;
}

size_t Trainer::sent_bytes() const {
  size_t bytes = served_ ? served_->plan().model_bytes() : 0;
  for (const auto& executor : executors_) bytes += executor->sent_bytes();
  return bytes;
}

double Trainer::idle_share() const {
  double share = 0;
  for (const auto& executor : executors_) share += executor->idle_share();
  return share;
}

Store& Trainer::store() {
  if (!store_) store_ = std::make_unique<Store>(backend_, trace_.variables);
  return *store_;
}

void Trainer::prepare() {
  if (exchange_) return;
  std::byte* const arena = arena_.emplace(backend_.allocate(activation_bytes())).get();
  for (const auto& executor : executors_) executor->bind(store(), arena);
  if (sharding_) sharding_->bind(store());
  exchange_ = std::make_unique<HostTransfers>(backend_, store());
}

/// A GPU's collectives are queued, so any call to the card may be the one that waits for them.
std::shared_ptr<void> Trainer::waiting() const {
  if (process_group() == nullptr || !runs_ahead()) return {};
  // NCCL's guide warns that captured and plain calls on two communicators may deadlock.
  const bool has_two = communicator_ != nullptr && stages_.count() > 1;
  return process_group()->waiting(
      has_two ? "the step's NCCL calls (if they hang, try -o cuda.graph=false)"
              : "the step's NCCL collectives");
}

/// Any process group of this rank will do for what concerns the whole job.
ProcessGroup* Trainer::process_group() const {
  const Communicator* any = communicator_ != nullptr ? communicator_ : stages_.communicator;
  return any != nullptr ? &any->process_group() : nullptr;
}

void Trainer::gather_state() {
  if (std::exchange(store_has_velocity_, true)) return;
  if (served_) served_->pull(*store_);
  if (!sharding_) return;
  const auto wait = waiting();
  sharding_->gather_state();
  store_->read_scalar(*commit_);
}

std::unique_ptr<Snapshot> Trainer::snapshot(bool is_wanted) {
  gather_state();
  ProcessGroup* const stages =
      stages_.count() > 1 ? &stages_.communicator->process_group() : nullptr;
  if (is_wanted) return std::make_unique<Snapshot>(store(), stages);
  if (stages != nullptr) Snapshot::contribute(store(), *stages);
  return nullptr;
}

void Trainer::launch(int64_t index, const Batch& batch) {
  const auto wait = waiting();
  run_passes(index, batch);
  if (served_) exchange_with_server(false);
  run_update(index, is_sampled_ && is_sampled_(index + 1));
}

void Trainer::run_passes(int64_t index, const Batch& batch) {
  prepare();
  if (process_group() != nullptr) process_group()->set_step(index + 1);
  if (served_) served_->begin(*store_, index);
  if (std::exchange(store_has_velocity_, false) && sharding_) sharding_->adopt_state();
  feed_->send(*exchange_, batch);
  for (const Step::Scheduled& value : step_.schedules())
    exchange_->send(*value.variable, value.schedule(index));
  for (size_t i = 0; i < update_; ++i) executors_[i]->run();
}

std::vector<Applied> Trainer::exchange_with_server(bool takes_state) {
  const std::vector<double> seen =
      store_->read(flat(Region::batch_statistics, Region::batch_statistics));
  const bool is_finite = std::isfinite(std::reduce(seen.begin(), seen.end()));
  auto receipt = served_->push(*store_, store_->read_scalar(*loss_), is_finite, takes_state);
  store_has_velocity_ = takes_state;
  steps_moved_ = std::ssize(receipt.updates);
  // A gradient that came too late still leaves good keys and statistics.
  const Applied own =
      receipt.was_applied ? receipt.updates.back() : Applied{.committed = is_finite};
  store_->write_scalar(*gradient_norm_, own.gradient_norm);
  store_->write_scalar(*commit_, own.committed ? 1 : 0);
  return std::move(receipt.updates);
}

void Trainer::run_update(int64_t index, bool is_sampled) {
  for (const Step::Scheduled& value : update_schedules_)
    exchange_->send(*value.variable, value.schedule(index));
  // The teacher and the queue follow each step of the weights, other trainers' too. Keys that grew
  // older than the recipe means could be told from the positive by their age alone.
  for (int64_t i = 0; i < steps_moved_; ++i) executors_[update_]->run();
  if (loss_scale_) {
    executors_.back()->run();
    exchange_->request(loss_scale_->scale());
  }
  for (const Variable* result : {loss_, gradient_norm_, commit_}) exchange_->request(*result);
  for (const Variable& sample : samples_) {
    if (is_sampled && sample.type.elements() > 0) exchange_->request(sample);
  }
  under_way_[launched_++ % under_way_.size()] = {rate_(index), is_sampled};
}

std::vector<StepResult> Trainer::contribute(int64_t index, const Batch& batch, bool takes_state) {
  run_passes(index, batch);
  const std::vector<Applied> updates = exchange_with_server(takes_state);
  run_update(index, is_sampled_ != nullptr);
  latest_ = collect();
  return results_of(updates);
}

std::vector<StepResult> Trainer::finish(int64_t index) {
  served_->begin(store(), index);
  store_has_velocity_ = true;
  return results_of(served_->finish(*store_).updates);
}

std::vector<StepResult> Trainer::results_of(const std::vector<Applied>& updates) const {
  std::vector<StepResult> results;
  for (const Applied& update : updates) {
    const bool is_sampled = is_sampled_ && is_sampled_(update.step);
    results.push_back({update.loss, update.gradient_norm, update.rate, update.committed,
                       is_sampled ? latest_.samples : std::vector<Sample>{}, update.staleness,
                       update.dropped, latest_.loss_scale});
  }
  return results;
}

StepResult Trainer::collect() {
  const auto wait = waiting();
  const Launched launched = under_way_[collected_++ % under_way_.size()];
  StepResult result{.loss = exchange_->collect(*loss_),
                    .gradient_norm = exchange_->collect(*gradient_norm_),
                    .rate = launched.rate,
                    .committed = exchange_->collect(*commit_) != 0};
  if (loss_scale_) result.loss_scale = exchange_->collect(loss_scale_->scale());
  if (!launched.is_sampled) return result;
  for (const Variable& sample : samples_) {
    result.samples.push_back({sample.type.columns(), sample.type.elements() > 0
                                                         ? exchange_->collect_all(sample)
                                                         : std::vector<double>{}});
  }
  return result;
}

// Statistics are declared in the order of their layers, and the loss after them.
std::string Trainer::diagnose() {
  for (const Variable* seen : variables().in(Region::batch_statistics)) {
    if (std::ranges::all_of(store().read(*seen), [](double x) { return std::isfinite(x); }))
      continue;
    if (seen == own_loss_) return "the loss";
    const size_t start = seen->name.find('.') + 1;
    return "the input of " + seen->name.substr(start, seen->name.rfind('.') - start);
  }
  return kFaultyGradient;
}

StepResult Trainer::step(int64_t index, const Batch& batch) {
  launch(index, batch);
  return collect();
}

}  // namespace passl
