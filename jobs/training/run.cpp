#include "jobs/training/run.h"

#include "core/support/interruption.h"
#include "jobs/launch/stop_signals.h"
#include "jobs/training/checkpoints/checkpointer.h"
#include "jobs/training/loop/caller.h"
#include "jobs/training/loop/fault_guard.h"
#include "jobs/training/loop/run_start.h"
#include "jobs/training/loop/stop_vote.h"
#include "jobs/training/loop/training_data.h"
#include "jobs/training/monitoring/health_watch.h"
#include "jobs/training/monitoring/run_log.h"
#include "jobs/training/monitoring/validation_schedule.h"
#include "train/loop.h"

namespace passl {
namespace {

/// Connects the parts of the loop. Many of their calls are collectives, which all ranks must make
/// in the same order. The calls are therefore written out here, and not kept in a list of hooks,
/// and a collective depends only on conditions that are the same on every rank.
class Run {
 public:
  /// The trainer must already hold the state of step `summary.steps`.
  Run(const RunContext& context, const RunOptions& options, TrainSummary& summary)
      : context_(context),
        summary_(summary),
        log_(context, summary.steps, options.profiler),
        checkpointer_(context, log_),
        validation_(context, options.validator, log_),
        health_(context.recipe(), context.process_group),
        data_(context),
        faults_(context),
        vote_(context.process_group),
        caller_(options.hooks, context.recipe().clock.steps_per_epoch) {}

  void execute() {
    if (summary_.steps == 0) validation_.score_start();
    take_steps();
    data_.share_unreadable();
    faults_.throw_if_diverged();
    record_results();
    checkpointer_.save_last({.step = summary_.steps, .loss = summary_.loss});
    data_.throw_if_too_many_unreadable();
    log_.close(summary_.steps);
    caller_.rethrow_deferred();
  }

 private:
  void take_steps() {
    const Interruption deferred([&] { caller_.poll_interruption(); });
    const std::unique_ptr<BatchSource> batches = data_.open_batches(summary_.steps);
    context_.trainer.sample_when([&](int64_t step) { return health_.is_due(step); });
    run_steps(
        context_.trainer, *batches, summary_.steps, context_.recipe().end_step,
        [&](const StepReport& report) { return after_step(report); },
        [&](int64_t step) { return after_launch(step); });
    context_.trainer.sample_when({});
    summary_.images_per_s = log_.end_steps();
  }

  /// Agrees with the other ranks on what follows `step`, which has just been launched. Returns
  /// whether its state will be read, in which case the next step must not be launched early.
  bool after_launch(int64_t step) {
    const Ballot agreed = vote_.hold({.stops = caller_.has_stop_signal(),
                                      .saves = checkpointer_.is_due(step),
                                      .has_unreadable_images = data_.has_unshared_unreadable()});
    if (agreed.has_unreadable_images) data_.share_unreadable();
    if (data_.has_too_many_unreadable()) vote_.force_stop();
    return vote_.stops() || vote_.saves() || validation_.is_due(step) || faults_.is_skipping();
  }

  /// Handles a step whose result has arrived, and returns whether to take another.
  bool after_step(const StepReport& report) {
    const Metrics health = health_.observe(report.step, report.result);
    const Metrics scores = validation_.score_if_due(report.step);
    const Metrics logged = log_.record_step(report, health, scores);
    summary_.steps = report.step;
    summary_.loss = report.result.loss;
    checkpointer_.poll();
    if (vote_.saves()) checkpointer_.save_in_background(report);
    faults_.observe(report);
    log_.end_step();
    return caller_.report_step(report, logged) && !vote_.stops() && !faults_.has_diverged();
  }

  /// Fills in the summary. Closing the data also frees its cache, whose memory the last save needs.
  void record_results() {
    summary_.interrupted = summary_.steps < context_.recipe().end_step;
    summary_.skipped_steps = faults_.skipped_steps();
    summary_.has_collapsed = health_.has_warned();
    summary_.scores = validation_.scores();
    summary_.staleness = log_.staleness();
    summary_.counts = data_.close();
    validation_.add_overlap(summary_.counts);
    log_.set_counts(summary_.counts);
  }

  RunContext context_;
  TrainSummary& summary_;
  RunLog log_;
  Checkpointer checkpointer_;
  ValidationSchedule validation_;
  HealthWatch health_;
  TrainingData data_;
  FaultGuard faults_;
  StopVote vote_;
  Caller caller_;
};

}  // namespace

void execute_run(const RunContext& context, const StartingState& start, const RunOptions& options,
                 TrainSummary& summary) {
  start_run(context, start, options.engines);
  if (const std::optional<ResumePoint>& resume = context.setup.resume) {
    summary.steps = resume->checkpoint.step();
    summary.loss = resume->loss();
  }
  // Until the state is loaded there is nothing to save, so a signal may simply end the process.
  const auto signals = options.hooks.handles_signals ? std::make_unique<StopSignals>() : nullptr;
  Run(context, options, summary).execute();
}

}  // namespace passl
