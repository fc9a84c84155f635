#pragma once

#include <string>

#include "jobs/train.h"
#include "jobs/training/monitoring/profiler.h"
#include "jobs/training/run_context.h"
#include "jobs/training/setup/starting_state.h"
#include "jobs/training/validation.h"

/// The training loop: the part of the job that loads the state, takes steps and saves.
namespace passl {

/// The optional parts of a run.
struct RunOptions {
  TrainHooks hooks{};
  Validator* validator = nullptr;
  Profiler* profiler = nullptr;
  std::string engines{};  // the text of cudnn-engines.json; empty if the run has no such file
};

/// Trains from `start` until the recipe's last step or a request to stop, and records the outcome
/// in `summary`. All ranks of the context's process group must call it.
void execute_run(const RunContext& context, const StartingState& start, const RunOptions& options,
                 TrainSummary& summary);

}  // namespace passl
