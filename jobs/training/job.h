#pragma once

#include "core/distributed/process_group.h"
#include "jobs/train.h"

/// The training job from end to end: set up, plan, run, and probe the result.
namespace passl {

/// Runs the request as one of several ranks, all of which must call it. Only rank 0's summary has
/// the speed and the closing scores.
TrainSummary train(const TrainRequest& request, ProcessGroup& process_group);

}  // namespace passl
