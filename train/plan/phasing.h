// Orders a placement's tasks into phases, so that gradient accumulation gives the same result as
// one pass over the whole batch.
#pragma once

#include "train/plan/placement.h"

namespace passl {

/// Sets Task::phase, Item::is_feature_map and Placement::last_phase. A backbone's forward pass runs
/// twice only if something that needs the whole batch lies between it and its backward pass.
void assign_phases(Placement& placement);

}  // namespace passl
