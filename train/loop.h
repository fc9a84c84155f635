// The training loop: takes batches from a source, steps a Trainer, and reports each step.
#pragma once

#include <cstdint>
#include <functional>

#include "train/trainer.h"

namespace passl {

struct StepReport {
  /// The number of steps taken so far, this one included.
  int64_t step = 0;
  StepResult result{};
  /// The time that the whole step took.
  double seconds = 0;
  /// The part of that time that was spent waiting for the batch.
  double wait_seconds = 0;
  /// Whether the store holds the state after this very step. It does not if a later step has been
  /// launched already.
  bool is_synchronized = true;
};

/// Sees each step once it is done, and returns whether training is to continue.
using Observer = std::function<bool(const StepReport&)>;

/// Says whether the report of `step` must be synchronised, as for a checkpoint. It is asked when
/// that step is launched. If it says no, a GPU gets the next step before this one's result is read.
using NeedsSync = std::function<bool(int64_t step)>;

/// Takes steps from `first` until `end`, or until the observer returns false. The observer still
/// sees a step that was in flight at that time. `batches` must start at step `first`. Without
/// `needs_sync`, every report is synchronised. Returns the number of steps that the state has
/// taken.
int64_t run_steps(Trainer& trainer, BatchSource& batches, int64_t first, int64_t end,
                  const Observer& observer, const NeedsSync& needs_sync = {});

}  // namespace passl
