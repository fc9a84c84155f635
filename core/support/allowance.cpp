#include "core/support/allowance.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include <fmt/core.h>

namespace passl {
namespace {

/// Returns the folders of our group for a controller of cgroups v1, or for v2 if `controller` is
/// empty. A limit on any ancestor applies too, so those follow. A container sees its own group as
/// the root.
std::vector<std::filesystem::path> groups_of(const std::filesystem::path& membership,
                                             const std::filesystem::path& mount,
                                             const std::string& controller) {
  std::filesystem::path group;
  std::ifstream lines(membership);
  for (std::string line; std::getline(lines, line);) {  // as in "4:cpu,cpuacct:/docker/f00"
    const size_t first = line.find(':') + 1;
    const size_t last = line.find(":/");
    if (last == std::string::npos) continue;
    const std::string controllers = fmt::format(",{},", line.substr(first, last - first));
    if (controllers.find(fmt::format(",{},", controller)) != std::string::npos)
      group = line.substr(last + 2);
  }
  std::vector<std::filesystem::path> folders{mount / controller};
  for (; !group.empty(); group = group.parent_path()) folders.push_back(mount / controller / group);
  return folders;
}

/// Part of a core is left unused, because a thread that is throttled holds up all the others.
void limit_cores(Allowance& allowed, int64_t time, int64_t period = 1) {
  if (time > 0 && period > 0)
    allowed.cores = static_cast<int>(std::clamp<int64_t>(time / period, 1, allowed.cores));
}

void limit_memory(Allowance& allowed, int64_t bytes) {
  if (bytes > 0) allowed.memory_bytes = std::min<size_t>(allowed.memory_bytes, bytes);
}

/// Returns 0 for a file that is missing, or that says "max".
int64_t first_number_of(const std::filesystem::path& file) {
  int64_t number = 0;
  std::ifstream(file) >> number;
  return number;
}

}  // namespace

Allowance cgroup_allowance(const std::filesystem::path& membership,
                           const std::filesystem::path& mount) {
  Allowance allowed;
  for (const std::filesystem::path& group : groups_of(membership, mount, "")) {
    limit_memory(allowed, first_number_of(group / "memory.max"));
    limit_memory(allowed, first_number_of(group / "memory.high"));
    int64_t quota = 0;
    int64_t period = 0;
    std::ifstream(group / "cpu.max") >> quota >> period;
    limit_cores(allowed, quota, period);
  }
  for (const std::filesystem::path& group : groups_of(membership, mount, "memory"))
    limit_memory(allowed, first_number_of(group / "memory.limit_in_bytes"));
  for (const std::filesystem::path& group : groups_of(membership, mount, "cpu")) {
    limit_cores(allowed, first_number_of(group / "cpu.cfs_quota_us"),
                first_number_of(group / "cpu.cfs_period_us"));
  }
  return allowed;
}

Allowance slurm_allowance(const std::function<const char*(const char*)>& variable) {
  const auto count = [&](const char* name) {
    const char* text = variable(name);
    return text != nullptr ? std::clamp<int64_t>(std::strtoll(text, nullptr, 10), 0, INT_MAX) : 0;
  };
  // The first is the sum over the node's tasks, any one of which may start the ranks of them all.
  int64_t cores = count("SLURM_CPUS_ON_NODE");
  if (cores == 0) cores = count("SLURM_CPUS_PER_TASK");
  Allowance allowed;
  limit_cores(allowed, cores);
  // A step that names its memory in one way also inherits the job's variable for another.
  for (const int64_t megabytes : {count("SLURM_MEM_PER_NODE"), count("SLURM_MEM_PER_CPU") * cores,
                                  count("SLURM_MEM_PER_GPU") * count("SLURM_GPUS_ON_NODE")})
    limit_memory(allowed, std::min<int64_t>(megabytes, INT_MAX) * (int64_t{1} << 20U));
  return allowed;
}

const Allowance& allowance() {
  static const Allowance tightest = [] {
    const Allowance group = cgroup_allowance("/proc/self/cgroup", "/sys/fs/cgroup");
    const Allowance job = slurm_allowance([](const char* name) { return std::getenv(name); });
    return Allowance{.cores = std::min(group.cores, job.cores),
                     .memory_bytes = std::min(group.memory_bytes, job.memory_bytes)};
  }();
  return tightest;
}

}  // namespace passl
