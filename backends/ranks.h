#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/distributed/communicator.h"
#include "core/distributed/message_queue.h"

namespace passl {

/// How many processes a launcher (mpirun, srun) says it has started: 1 if there is none. Refuses an
/// environment that contradicts itself.
int launched_ranks();

struct ProcessGroupHooks {
  /// A launcher signals the survivors when a rank dies, so this is when they look for the dead.
  std::function<bool()> was_told_to_stop = [] { return false; };
  /// Shows a line on this rank's standard error.
  std::function<void(const std::string&)> say;
};

/// Joins the launcher's other processes through MPI, once in a process's life. Alone, it leaves MPI
/// untouched. Destroying the process group waits for the others.
std::unique_ptr<ProcessGroup> join_process_group(const ProcessGroupHooks& hooks);

/// For back ends that compute on the host. `process group` is from join_process_group, and has
/// several ranks.
std::unique_ptr<Communicator> make_mpi_communicator(ProcessGroup& process_group);

/// Among parties that live on these ranks of such a process group. All its ranks must call it
/// together.
std::unique_ptr<MessageQueue> make_mpi_post(ProcessGroup& process_group, std::vector<int> ranks);

/// For instance "Open MPI v4.1.4".
std::string mpi_version();

}  // namespace passl
