#pragma once

#include "train/parallel/pipeline/stages.h"
#include "train/plan/executor.h"

namespace passl {

/// Runs this rank's stage of passes that describe the whole network, a phase at a time.
/// `communicator` is among the ranks that hold the same stage.
std::unique_ptr<Executor> as_stage(const std::vector<Pass>& passes, Backend& backend,
                                   Communicator* communicator, const Stages& stages);

}  // namespace passl
