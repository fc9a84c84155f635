// The entry point of this module: a planned training step, and the state that it updates.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "train/plan/step_plan.h"
#include "train/snapshot.h"
#include "train/step_runner.h"

namespace passl {

/// Takes optimiser steps on this rank. A step is the forward pass, the backward pass and every
/// update of the state. With several ranks, all must take the same steps and snapshots in the same
/// order.
class Trainer {
 public:
  /// Traces and plans the step. It allocates no tensor and talks to no other rank.
  Trainer(const TrainingSettings& settings, Backend& backend,
          const ParallelConfig& parallel_config = {});
  /// Takes over a step that has been planned already.
  explicit Trainer(std::unique_ptr<StepPlan> plan);

  const StepPlan& plan() const { return *plan_; }
  const BatchPartition& partition() const { return plan_->partition(); }
  const Variables& variables() const { return plan_->variables(); }
  const Stages& stages() const { return plan_->stages(); }
  size_t view_count() const { return plan_->view_count(); }
  /// Whether the device works while the host goes on, so that launching a step early saves time.
  bool runs_ahead() const { return plan_->backend().runs_ahead(); }

  /// The values of the variables, allocated on first use. Initialise or restore them before the
  /// first step.
  Store& store() { return runner_.store(); }
  /// Brings the optimiser's state back into the store, if it is on servers. If `is_wanted`, it also
  /// returns a copy of the whole state, with the parts that other ranks hold. All ranks must call
  /// it together, between steps.
  std::unique_ptr<Snapshot> snapshot(bool is_wanted);

  /// Allocates the activations, which the first step otherwise does. Call it after the store has
  /// been filled, so that the temporary buffers of loading do not add to the peak.
  void prepare() { runner_.prepare(); }
  /// Takes optimiser step `index`, counted from 0. `batch` holds the images of `partition().own()`.
  StepResult step(int64_t index, const Batch& batch);
  /// These are the two halves of `step`. The next step may be launched before the result of this
  /// one is collected.
  void launch(int64_t index, const Batch& batch);
  StepResult collect() { return runner_.collect(); }

  /// Chooses the steps, counted from 1, whose results come with samples.
  void sample_when(std::function<bool(int64_t step)> is_due) { is_sampled_ = std::move(is_due); }
  /// Names the first value that was not finite. Call it after a step that was not committed, and
  /// before the next is launched.
  std::string diagnose();

 private:
  friend class AsynchronousTrainer;

  std::unique_ptr<StepPlan> plan_;
  StepRunner runner_;
  std::function<bool(int64_t step)> is_sampled_;
};

}  // namespace passl
