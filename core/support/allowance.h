#pragma once

// The part of the machine that a container or a Slurm job allows. Slurm often leaves its limits
// unenforced, and a container's quota does not show in the number of cores.

#include <climits>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>

namespace passl {

/// The limits that all of a job's processes on this machine share. The defaults mean no limit.
struct Allowance {
  int cores = INT_MAX;
  size_t memory_bytes = SIZE_MAX;
};

/// Returns the tightest of this process's limits. They are read once.
const Allowance& allowance();

/// Reads the limits of a process's control groups. `membership` is its /proc/self/cgroup, and
/// `mount` is where control groups are mounted.
Allowance cgroup_allowance(const std::filesystem::path& membership,
                           const std::filesystem::path& mount);

/// Reads what Slurm has allocated on this node. `variable` acts like getenv.
Allowance slurm_allowance(const std::function<const char*(const char*)>& variable);

}  // namespace passl
