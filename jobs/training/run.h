#pragma once

#include "jobs/launch/failures.h"
#include "jobs/train.h"
#include "jobs/training/profiler.h"
#include "jobs/training/setup/starting_state.h"
#include "jobs/training/validation.h"

namespace passl {

/// What a run may have beyond its recipe. The first two are TrainRequest's.
struct RunHooks {
  bool handles_signals = true;
  std::function<bool(const Metrics&)> on_step{};
  Profiler* profiler = nullptr;
  int free_trainer = 0;   // as in Deployment; all but the first write nothing
  std::string engines{};  // the text of cudnn-engines.json, if the run is to have one
};

/// The part of a job that takes steps. The first rank writes to the run's folder.
/// There need be no validator.
void execute_run(const RunSetup& setup, const StartingState& start, Trainer& trainer,
                 Validator* validator, ProcessGroup& process_group, TrainSummary& summary,
                 const RunHooks& hooks = {});

}  // namespace passl
