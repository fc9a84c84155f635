#pragma once

// Runs several ranks on one machine without MPI, which the GPU check does not have.

#include <functional>

#include "core/distributed/process_group.h"

namespace passl::test {

using RankBody = std::function<bool(ProcessGroup&)>;

/// Runs each rank as a thread, and returns whether every rank's `body` returned true.
bool run_as_threads(int ranks, const RankBody& body);
/// Runs each rank as a forked process, with the same result. CUDA must not have been used yet,
/// because it does not survive a fork.
bool run_as_processes(int ranks, const RankBody& body);

}  // namespace passl::test
