// Runs one stage of a pipeline.
#pragma once

#include "train/parallel/pipeline/stages.h"
#include "train/plan/executor.h"

namespace passl {

/// Returns an executor for this rank's stage of `passes`, which describe the whole network. It
/// finishes each phase before it starts the next.
std::unique_ptr<Executor> make_stage_executor(const std::vector<Pass>& passes, Backend& backend,
                                              const Communicators& communicators,
                                              const Stages& stages);

}  // namespace passl
