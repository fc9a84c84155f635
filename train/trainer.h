#pragma once

#include <array>
#include <cmath>
#include <memory>

#include "models/method.h"
#include "train/feed.h"
#include "train/optimizer/loss_scale.h"
#include "train/parallel/server/served.h"
#include "train/parallel/sharding.h"
#include "train/plan/executor.h"
#include "train/plan/recompute.h"
#include "train/snapshot.h"

namespace passl {

/// Everything that decides what a step computes from a batch.
struct TrainingSettings {
  std::shared_ptr<const Method> method;
  Backbone backbone;
  Groups batch{};  // its images, and its batch-norm groups
  Optimizer optimizer;
  Schedule rate;
  Precision precision = Precision::fp32;
  LocalViews local_views{};
  std::vector<op::ColorAugment>
      color_augments{};      // the colour work that the loader leaves to the device
  bool scales_loss = false;  // as an fp16 recipe does, whatever it is computed in
};

/// How a step's work is divided. It changes time and memory, and the result only by rounding.
struct ParallelConfig {
  int64_t micro_batch_size = 0;          // 0: all of a rank's images at once
  Communicator* communicator = nullptr;  // among the ranks that share out the images, if any do
  bool shards_optimizer = false;
  Stages stages{};
  ParameterClient* server = nullptr;  // which then holds the optimiser
  Recompute recompute = Recompute::none;
};

/// Those of the batch's first kSampledImages rows that this rank holds, if any.
struct Sample {
  int64_t columns = 0;
  std::vector<double> values{};
};
constexpr int64_t kSampledImages = 128;

/// What Trainer::diagnose blames if it finds nothing earlier.
constexpr const char* kFaultyGradient = "the gradient";

struct StepResult {
  double loss = 0;
  double gradient_norm = 0;  // before clipping
  double rate = 0;
  bool committed = false;  // if not, something was not finite, and no state changed
  /// If asked for: the backbone's features, and any embedding that the method watches.
  std::vector<Sample> samples{};
  int64_t staleness = 0;  // with an asynchronous server: the updates that the gradient had missed
  int64_t dropped = 0;    // and the gradients so far that had missed too many
  double loss_scale = 0;  // for the next step; 0 if the loss is not scaled

  /// Whether the step was skipped only because the scaled gradient did not fit fp16.
  bool overflowed() const { return !committed && loss_scale > 0 && std::isfinite(loss); }
};

/// A whole training step (forward, backward and every update), traced once and made into this
/// rank's programs, and the state that they work on.
class Trainer {
 public:
  /// Traces and plans, but allocates no tensor and talks to no other rank.
  Trainer(const TrainingSettings& settings, Backend& backend,
          const ParallelConfig& parallel_config = {});

  const BatchPartition& partition() const { return layout_; }
  const Variables& variables() const { return trace_.variables; }
  size_t view_count() const { return step_.views().size(); }
  bool wants_boxes() const { return !step_.boxes().empty(); }
  bool wants_labels() const { return step_.label_input() != nullptr; }
  size_t activation_bytes() const;
  /// All that it will ask of the device.
  size_t memory_bytes() const;
  /// What this rank sends to the others in a step, if sums and gathers go round a ring.
  size_t sent_bytes() const;
  const Stages& stages() const { return stages_; }
  /// The share of a step that a pipeline's ranks can expect to wait for one another.
  double idle_share() const;

  /// Allocates on first use. Initialise or restore it before the first step.
  Store& store();
  /// Makes the store's state whole, for reading between steps; for a pipeline stage, its own part
  /// of it. All ranks must call it together.
  void gather_state();
  /// The same, and a copy of every stage's state for the ranks that want one.
  std::unique_ptr<Snapshot> snapshot(bool is_wanted);

  /// Allocates the activations; the first step does if nothing has. Leaving it until the state is
  /// filled keeps the temporary buffers of that out of the peak.
  void prepare();
  /// Takes optimiser step `index`, counted from 0. `batch` holds the rows of `layout().own()`.
  StepResult step(int64_t index, const Batch& batch);
  /// The same in two halves. The next step may be launched before this one's result is collected.
  void launch(int64_t index, const Batch& batch);
  StepResult collect();
  /// With an asynchronous server, the weights also move by the other trainers' gradients, and these
  /// two take the place of `step`. Each returns all the steps that the weights have taken since
  /// `index`. The store's state is whole after `finish`, which ends the run for all, or if asked.
  bool is_asynchronous() const { return served_ && served_->plan().is_asynchronous; }
  std::vector<StepResult> contribute(int64_t index, const Batch& batch, bool takes_state);
  std::vector<StepResult> finish(int64_t index);

  /// Has the results of these steps, counted from 1, come with samples.
  void sample_when(std::function<bool(int64_t step)> is_due) { is_sampled_ = std::move(is_due); }
  /// After a step that was not committed, and before the next: the first thing that was not finite.
  std::string diagnose();
  /// Whether there is anything to gain from launching ahead.
  bool runs_ahead() const { return backend_.runs_ahead(); }

 private:
  struct Launched {
    double rate;
    bool is_sampled;
  };

  Work describe_work(const Method& method);
  void add_statistics(Work& work);
  void add_samples(Work& work);
  OptimizerSlice divide_optimizer(const Optimizer& optimizer,
                                  const ParallelConfig& parallel_config);
  void add_passes(Work work, Recompute recompute);
  void add_executor(std::unique_ptr<Graph> graph);
  std::unique_ptr<Graph> trace_update(const Optimizer& optimizer, const OptimizerSlice& slice,
                                      const Work& work);
  void trace_followers(const Work& work, Tensor commit, const Scheduler& scheduled);
  void run_passes(int64_t index, const Batch& batch);
  std::vector<Applied> exchange_with_server(bool takes_state);
  void run_update(int64_t index, bool is_sampled);
  std::vector<StepResult> results_of(const std::vector<Applied>& updates) const;
  const Variable& scalar(const std::string& name, Region region = Region::exchange);
  Variable flat(Region region, Region extent) const;
  std::shared_ptr<void> waiting() const;
  ProcessGroup* process_group() const;

  Backend& backend_;
  Communicator* communicator_;
  Stages stages_;
  BatchPartition layout_;
  Trace trace_;
  Step step_;
  Schedule rate_;
  std::optional<LossScale> loss_scale_;
  std::unique_ptr<Feed> feed_;
  std::vector<Step::Scheduled> update_schedules_;
  std::vector<Variable> samples_;  // with no rows where this rank holds none
  std::function<bool(int64_t step)> is_sampled_;
  const Variable* own_loss_ = nullptr;  // 0 on all but the last stage
  const Variable* loss_ = nullptr;
  const Variable* gradient_norm_ = nullptr;
  const Variable* commit_ = nullptr;

  std::unique_ptr<Store> store_;
  std::optional<Buffer> arena_;  // that the programs use in turn
  std::unique_ptr<Sharding> sharding_;
  std::unique_ptr<ServedOptimizer> served_;
  std::vector<std::unique_ptr<Executor>> executors_;  // in the order of a step
  size_t update_ = 0;                                 // the one that changes the weights
  std::unique_ptr<HostTransfers> exchange_;           // once prepared

  std::array<Launched, kTransfersInFlight> under_way_{};
  size_t launched_ = 0;
  size_t collected_ = 0;
  bool store_has_velocity_ = true;  // where others hold it: whether the store's copy is current
  int64_t steps_moved_ = 1;         // by the weights, in the last step of this trainer
  StepResult latest_;               // this trainer's own, with an asynchronous server
};

/// The cuts that give `stages` stages about equal work.
std::vector<int> balanced_cuts(const TrainingSettings& settings, int stages);

/// What servers must know of a model; the caller says how many there are, and of what kind.
ServerPlan server_plan_for(const TrainingSettings& settings);

}  // namespace passl
