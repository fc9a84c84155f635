// Tests the reading of a container's and a Slurm job's limits, and that the programs obey them.

#include "core/support/allowance.h"

#include <cstring>
#include <map>

#include "tests/support/commands.h"

namespace passl::test {
namespace {

TEST(Allowance, IsTheTightestOfTheProcesssControlGroups) {
  const Scratch scratch;
  const auto of = [&](const std::string& membership, const std::string& mount) {
    const Allowance allowed = cgroup_allowance(scratch.write("own", membership), scratch / mount);
    return std::pair(allowed.cores, allowed.memory_bytes);
  };
  scratch.write("v2/memory.max", "max\n");
  scratch.write("v2/cpu.max", "max 100000\n");
  scratch.write("v2/slurm/job_7/memory.max", "3000\n");
  scratch.write("v2/slurm/job_7/cpu.max", "450000 100000\n");
  scratch.write("v2/slurm/job_7/step_0/memory.max", "5000\n");
  scratch.write("v2/slurm/job_7/step_0/cpu.max", "400000 50000\n");
  scratch.write("v2/slurm/job_8/memory.max", "20\n");
  scratch.write("v2/slurm/job_8/memory.high", "10\n");
  scratch.write("v2/slurm/job_8/cpu.max", "20000 100000\n");
  EXPECT_THAT(of("0::/slurm/job_7/step_0\n", "v2"), testing::Pair(4, 3000));
  EXPECT_THAT(of("0::/slurm/job_8\n", "v2"), testing::Pair(1, 10));
  EXPECT_THAT(of("0::/\n", "v2"), testing::Pair(INT_MAX, SIZE_MAX));

  scratch.write("v1/memory/memory.limit_in_bytes", "4000\n");  // a container, under its host's name
  for (const auto& [group, quota] : {std::pair{".", "-1"}, {"x", "300000"}, {"y", "100000"}}) {
    scratch.write(fmt::format("v1/cpu/{}/cpu.cfs_quota_us", group), quota);
    scratch.write(fmt::format("v1/cpu/{}/cpu.cfs_period_us", group), "100000");
  }
  EXPECT_THAT(of("5:cpu,cpuacct:/x\n4:memory:/docker/f00\n3:cpuset:/y\n0::/y\n", "v1"),
              testing::Pair(3, 4000));
}

TEST(Allowance, IsWhatSlurmHasAllocatedOnTheNode) {
  const auto of = [](const std::map<std::string, const char*>& variables) {
    const Allowance allowed = slurm_allowance([&](const char* name) {
      const auto found = variables.find(std::string(name).substr(std::strlen("SLURM_")));
      return found != variables.end() ? found->second : nullptr;
    });
    return std::pair(allowed.cores, allowed.memory_bytes >> 20U);
  };
  using testing::Pair;
  constexpr size_t kAll = SIZE_MAX >> 20U;
  EXPECT_THAT(of({}), Pair(INT_MAX, kAll));
  EXPECT_THAT(of({{"CPUS_ON_NODE", "8"}, {"CPUS_PER_TASK", "2"}, {"MEM_PER_CPU", "100"}}),
              Pair(8, 800));
  EXPECT_THAT(of({{"CPUS_PER_TASK", "2"}, {"MEM_PER_NODE", "500"}}), Pair(2, 500));
  EXPECT_THAT(of({{"GPUS_ON_NODE", "2"}, {"MEM_PER_GPU", "300"}}), Pair(INT_MAX, 600));
  EXPECT_THAT(of({{"CPUS_ON_NODE", "many"}, {"MEM_PER_NODE", "0"}}), Pair(INT_MAX, kAll));
}

class Allowances : public CommandTest {
 protected:
  std::string said_under(const Words& variables, Words command) const {
    command[0] = PASSL_BIN_DIR "/" + command[0];
    return run(Words{"/usr/bin/env", "-u", "OMP_NUM_THREADS"} + variables + command).err;
  }
};

TEST_F(Allowances, LimitARunsThreadsAndMemoryAndASweepsJobs) {
  const Words plan = training("run") + Words{"--dry-run"};
  EXPECT_THAT(said_under({"SLURM_CPUS_ON_NODE=1", "SLURM_MEM_PER_NODE=500"}, plan),
              mentions(" 1 thread)", "memory_limit_gb = 0.524 "));
  EXPECT_THAT(said_under({"SLURM_CPUS_ON_NODE=1", "OMP_NUM_THREADS=3"}, plan),
              mentions("3 threads"));
  scratch.write("sweep.yaml",
                "base: moco.yaml\nset: {data: train, backbone.width: 4, max_steps: 0}\n"
                "grid: {seed: [0, 1]}");
  EXPECT_THAT(said_under({"SLURM_CPUS_ON_NODE=1"},
                         {"passl_sweep", "-c", "sweep.yaml", "--output", "sweep"}),
              mentions("1 at once, each on 1 core"));
}

}  // namespace
}  // namespace passl::test
