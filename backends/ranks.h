#pragma once

// Process groups, communicators and message queues over MPI, behind declarations that need no MPI
// header.

#include <functional>
#include <memory>
#include <string>

#include "core/distributed/communicator.h"
#include "core/distributed/message_queue.h"

namespace passl {

/// Returns how many processes a launcher (mpirun or srun) says it has started, or 1 without a
/// launcher. It refuses environment variables that contradict each other.
int launched_ranks();

struct ProcessGroupHooks {
  /// Returns whether this process has received a stop signal. A launcher signals the survivors when
  /// a rank dies, so the watchdog then checks which ranks still answer.
  std::function<bool()> was_told_to_stop = [] { return false; };
  /// Shows a line on this rank's standard error.
  std::function<void(const std::string&)> say;
};

/// Joins the launcher's other processes through MPI. A process may call this only once. A single
/// process does not start MPI at all. Destroying the process group waits for the other ranks.
std::unique_ptr<ProcessGroup> join_process_group(const ProcessGroupHooks& hooks);

/// Makes a communicator for back ends that compute on the host. `process_group` must come from
/// join_process_group, and have several ranks.
std::unique_ptr<Communicator> make_mpi_communicator(ProcessGroup& process_group);

/// Makes a queue whose endpoint i lives on rank `ranks[i]`. `process_group` must come from
/// join_process_group, and all its ranks must make this call together.
std::unique_ptr<MessageQueue> make_mpi_message_queue(ProcessGroup& process_group,
                                                     std::vector<int> ranks);

/// Returns the library's name and version, as in "Open MPI v4.1.4".
std::string mpi_version();

}  // namespace passl
