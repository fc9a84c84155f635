// Reads how many ranks there are from the environment that mpirun or srun sets, without starting
// MPI.

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <optional>
#include <sstream>

#include <mpi.h>
#include <unistd.h>

#include "backends/ranks.h"
#include "core/support/error.h"

namespace passl {
namespace {

std::optional<int> number_in(const char* variable) {
  const char* text = std::getenv(variable);
  if (text == nullptr) return std::nullopt;
  int value = -1;
  std::from_chars(text, text + std::strlen(text), value);
  if (value < 0) reject("{} is '{}', not a count. Unset it, or mend the launcher.", variable, text);
  return value;
}

/// Whether this process was started from the shell of `srun --pty`. It inherits the step's
/// variables, but the step's other tasks are not running it. The tasks of an srun in that shell
/// inherit SLURM_PTY_PORT too, but have no terminal.
bool is_in_interactive_shell() {
  const std::optional<int> task = number_in("SLURM_TASK_PID");
  if (std::getenv("SLURM_PTY_PORT") == nullptr || !task || task == getpid()) return false;
  std::string line;  // "pid (name) state parent group session terminal ..."
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", *task)), line);
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  std::string skipped;
  int terminal = 0;
  fields >> skipped >> skipped >> skipped >> skipped >> terminal;
  return terminal != 0;
}

/// Whether this MPI can find its ranks through PMI-1 or PMI-2, which came before PMIx. If it
/// cannot, MPI_Init aborts. Open MPI needs a component for it, which few builds have.
bool speaks_older_pmi() {
#ifdef OPEN_MPI
  int threading = 0;
  if (MPI_T_init_thread(MPI_THREAD_SINGLE, &threading) != MPI_SUCCESS) return true;
  return std::ranges::any_of(std::array{"opal_pmix_s1", "opal_pmix_s2", "opal_pmix_cray"},
                             [](const char* component) {
                               int index = 0;
                               return MPI_T_category_get_index(component, &index) == MPI_SUCCESS;
                             });
#else
  return true;
#endif
}

}  // namespace

int launched_ranks() {
  // The variables of MPI's launchers take precedence over Slurm's, because mpirun inside a Slurm
  // job starts a Slurm step of its own to reach the nodes.
  if (const auto size = number_in("OMPI_COMM_WORLD_SIZE")) return std::max(*size, 1);
  if (is_in_interactive_shell()) return 1;
  // SLURM_NTASKS would be wrong here: it is also set for the batch script, which is one process.
  const int tasks = number_in("SLURM_STEP_NUM_TASKS").value_or(1);
  const int ranks = number_in("PMI_SIZE").value_or(tasks);
  if (ranks <= 1 || ranks != tasks) return std::max(ranks, 1);
  if (const int rank = number_in("SLURM_PROCID").value_or(0); rank >= tasks) {
    reject("SLURM_PROCID is {}, but SLURM_STEP_NUM_TASKS is {}. Unset what an earlier job left.",
           rank, tasks);
  }
  if (number_in("PMIX_RANK")) return tasks;
  if (!number_in("PMI_RANK")) {
    reject("srun has started {} tasks, but gives them no way to find each other. Add --mpi=pmix.",
           tasks);
  }
  if (!speaks_older_pmi()) {
    reject(
        "srun has started {0} tasks with PMI-2, which this build of {1} lacks. Add --mpi=pmix or, "
        "on one node, start one task with --nproc {0}.",
        tasks, mpi_version());
  }
  return tasks;
}

std::string mpi_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  return {text.data(), std::strcspn(text.data(), ",\n")};
}

}  // namespace passl
