// Runs a StepPlan: owns the memory that its programs work in, sends them each step's inputs, and
// reads their results back.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "core/runtime/host_transfers.h"
#include "train/plan/step_plan.h"
#include "train/step_result.h"

namespace passl {

/// A step is `compute_gradients`, then `update_state`, and at some later time `collect`.
class StepRunner {
 public:
  struct UpdateOptions {
    /// How many times the update program runs. Only an asynchronous trainer asks for other than 1.
    int64_t repeats = 1;
    /// Whether the step's result is to come with samples.
    bool is_sampled = false;
  };

  /// `plan` must outlive the runner, and can have only one.
  explicit StepRunner(StepPlan& plan) : plan_(plan) {}

  /// The store is allocated on first use.
  Store& store();
  /// Allocates the activations and binds the programs to them. Later calls do nothing.
  void prepare();

  /// Sends the batch to the device, and launches the forward and backward passes of step `index`.
  void compute_gradients(int64_t index, const Batch& batch);
  /// Launches the update of the state, and the transfer of the step's results to the host.
  void update_state(int64_t index, UpdateOptions options);
  /// Waits for the results of the oldest step that has not been collected.
  StepResult collect();

  /// Makes the store's copy of the optimiser's state current. All ranks must call it together.
  void gather_optimizer_state();

  /// Tells the watchdog that this rank may be waiting for others, for as long as the result lives.
  /// A GPU queues its collectives, so any call to the device may be the one that blocks on them.
  std::shared_ptr<void> watch_collectives() const;

 private:
  /// What the host remembers of a step between its launch and its collection.
  struct InFlight {
    double rate = 0;
    bool is_sampled = false;
  };

  ProcessGroup* any_process_group() const;

  StepPlan& plan_;
  std::unique_ptr<Store> store_;
  std::optional<Buffer> arena_;               // the programs use it one after another
  std::unique_ptr<HostTransfers> transfers_;  // null until `prepare`
  std::array<InFlight, kTransfersInFlight> in_flight_{};
  size_t launched_ = 0;
  size_t collected_ = 0;
};

}  // namespace passl
