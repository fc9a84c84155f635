#pragma once

#include <string>

#include "jobs/training/run_context.h"
#include "jobs/training/setup/starting_state.h"

/// What happens once, before a run's first step.
namespace passl {

/// Fills the trainer's store from `start`, and prepares the run's folder: config.yaml,
/// cudnn-engines.json if `engines` is not empty, and start.safetensors if the run began with
/// weights from a file. All ranks must call it.
void start_run(const RunContext& context, const StartingState& start, const std::string& engines);

}  // namespace passl
