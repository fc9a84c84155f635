// Reads how many ranks there are from the environment that mpirun or srun sets, without starting
// MPI.

#include <array>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <optional>

#include <mpi.h>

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

}  // namespace

int launched_ranks() {
  // These variables take precedence over Slurm's, because mpirun inside a Slurm job starts a Slurm
  // step of its own to reach the nodes.
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const auto size = number_in(variable)) return std::max(*size, 1);
  }
  // SLURM_NTASKS would be wrong here: it is also set for the batch script, which is one process.
  const int tasks = number_in("SLURM_STEP_NUM_TASKS").value_or(1);
  if (tasks <= 1) return 1;
  if (const int rank = number_in("SLURM_PROCID").value_or(0); rank >= tasks) {
    reject("SLURM_PROCID is {}, but SLURM_STEP_NUM_TASKS is {}. Unset what an earlier job left.",
           rank, tasks);
  }
  if (!number_in("PMIX_RANK") && !number_in("PMI_RANK")) {
    reject("srun has started {} tasks, but gives them no way to find each other. Add --mpi=pmix.",
           tasks);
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
