#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/distributed/process_group.h"

namespace passl {

/// Joins the launcher's other processes, if there are any. From then on only the first rank's
/// console speaks, and the ranks of a node share its cores. If the job `saves` when it is told
/// to stop, signals only ask from then on.
std::unique_ptr<ProcessGroup> join_ranks(bool saves = true);

struct Relaunched {
  int status;
  std::string output;          // the first rank's standard output
  bool stopped_early = false;  // by a signal, before the ranks had begun
};

/// Runs this program again as `ranks` processes on this machine, with the same arguments. A signal
/// to stop is passed on as SIGUSR1, the only one that mpirun leaves them the time to save after.
Relaunched relaunch(int64_t ranks, const std::vector<std::string>& arguments);

}  // namespace passl
