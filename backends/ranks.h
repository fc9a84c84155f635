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

struct TeamHooks {
  /// A launcher signals the survivors when a rank dies, so this is when they look for the dead.
  std::function<bool()> was_told_to_stop = [] { return false; };
  /// Shows a line on this rank's standard error.
  std::function<void(const std::string&)> say;
};

/// Joins the launcher's other processes through MPI, once in a process's life. Alone, it leaves MPI
/// untouched. Destroying the team waits for the others.
std::unique_ptr<Team> join_team(const TeamHooks& hooks);

/// For back ends that compute on the host. `team` is from join_team, and has several ranks.
std::unique_ptr<Communicator> make_mpi_communicator(Team& team);

/// Among parties that live on these ranks of such a team. All its ranks must call it together.
std::unique_ptr<Post> make_mpi_post(Team& team, std::vector<int> ranks);

/// For instance "Open MPI v4.1.4".
std::string mpi_version();

}  // namespace passl
