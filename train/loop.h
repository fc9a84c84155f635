#pragma once

#include <cstdint>
#include <functional>

#include "train/trainer.h"

namespace passl {

struct StepReport {
  int64_t step = 0;  // steps taken so far, this one included
  StepResult result;
  double seconds = 0;       // for all of it
  double wait_seconds = 0;  // of those, waiting for the batch
};

/// Sees each step once it is done, and returns whether to go on.
using Observer = std::function<bool(const StepReport&)>;

/// Takes steps from `first` until `end`, or until the observer has had enough. `batches` must start
/// at step `first`. Returns the number of steps that the state has then taken.
int64_t run_steps(Trainer& trainer, BatchSource& batches, int64_t first, int64_t end,
                  const Observer& observer);

}  // namespace passl
