#pragma once

#include <functional>

#include "core/distributed/process_group.h"

/// Several ranks on one machine without MPI, which the GPU check does not have.
namespace passl::test {

using RankBody = std::function<bool(ProcessGroup&)>;

/// Both return whether every rank's `body` returned true.
bool run_as_threads(int ranks, const RankBody& body);
/// CUDA must not have been used yet, since it does not survive a fork.
bool run_as_processes(int ranks, const RankBody& body);

}  // namespace passl::test
