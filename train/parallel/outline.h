// What must be known about the whole network before its work is given out to ranks. Each function
// traces a step for one device, and keeps nothing of the trace but its answer.
#pragma once

#include <vector>

#include "train/parallel/server/plan.h"
#include "train/settings.h"

namespace passl {

/// Returns the Stages::cuts that give `stages` pipeline stages about equal work.
std::vector<int> balanced_cuts(const TrainingSettings& settings, int stages);

/// Describes the model and its optimiser to parameter servers. The caller fills in how many servers
/// and clients there are, and whether they are asynchronous.
ServerPlan server_plan_for(const TrainingSettings& settings);

}  // namespace passl
