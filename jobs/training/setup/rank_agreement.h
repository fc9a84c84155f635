#pragma once

#include "core/distributed/process_group.h"
#include "jobs/training/setup/run_setup.h"

/// Each rank sets up its run alone, from its own node's files. This checks that they all came to
/// the same run, since otherwise they would train wrongly or wait for one another.
namespace passl {

/// Refuses ranks that have read different recipes, data or checkpoints. All ranks must call it.
void check_ranks_agree(const RunSetup& setup, ProcessGroup& process_group);

}  // namespace passl
