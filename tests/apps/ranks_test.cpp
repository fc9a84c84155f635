// Tests passl_train as several processes, all on this machine.

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <sstream>
#include <thread>

#include "core/support/files.h"
#include "tests/support/commands.h"

namespace passl::test {
namespace {

class Nproc : public CommandTest {
 protected:
  static Words on(int ranks, const std::string& output) {
    Words words = training(output);
    words.insert(words.begin() + 1, {"--nproc", std::to_string(ranks), "--resume"});
    return words + Words{"bn_group_size=2"};
  }
  static Words endless(const std::string& output) {
    return on(2, output) + Words{"epochs=100000", "checkpoint_every=5"};
  }
  static Words mpirun() {
    return {PASSL_MPIRUN, "--allow-run-as-root", "--oversubscribe",
            "--mca",      "plm_rsh_agent",       "false"};
  }
  static Words as_rank(Words words) {
    words[0] = PASSL_BIN_DIR "/" + words[0];
    return Words{"-n", "1"} + words;
  }

  /// Returns the process of that rank among the descendants of `root`.
  static pid_t find_rank(pid_t root, int rank) {
    const std::string folder = fmt::format("/proc/{}", root);
    if (read_file(folder + "/environ").find(fmt::format("OMPI_COMM_WORLD_RANK={}", rank)) !=
        std::string::npos) {
      return root;
    }
    for (const auto& thread : std::filesystem::directory_iterator(folder + "/task")) {
      std::istringstream children(read_file(thread.path() / "children"));
      for (pid_t child = 0; children >> child;) {
        if (const pid_t found = find_rank(child, rank)) return found;
      }
    }
    return 0;
  }

  /// Returns `root` and all its descendants, which is what a scheduler signals.
  static std::vector<pid_t> tree_of(pid_t root) {
    std::vector<pid_t> all{root};
    for (const auto& thread :
         std::filesystem::directory_iterator(fmt::format("/proc/{}/task", root))) {
      std::ifstream children(thread.path() / "children");
      for (pid_t child = 0; children >> child;)
        std::ranges::copy(tree_of(child), std::back_inserter(all));
    }
    return all;
  }

  void expect_to_continue(const std::string& output) const {
    const int64_t saved =
        std::stoll(SafetensorsFile(scratch / output + "/last.safetensors").metadata().at("step"));
    const Exit next =
        run(on(3, output) + Words{"epochs=100000", fmt::format("max_steps={}", saved + 2)});
    ASSERT_EQ(next.status, 0) << next.err;
    EXPECT_THAT(next.err, mentions(fmt::format("continuing from step {}", saved)));
    EXPECT_EQ(metric(output, "step").size(), saved + 2);
  }

  Exit after_signalling_rank_1(int signal, const Words& more = {}) {
    Process job(endless("run") + more, scratch.path());
    EXPECT_TRUE(job.wait_for("step 12/"));
    const pid_t victim = find_rank(job.id(), 1);
    EXPECT_GT(victim, 0);
    if (victim > 0) kill(victim, signal);
    return job.finish();
  }
};

TEST_F(Nproc, TrainsOnTheSameImagesAsOneProcessAndResumesOnAnotherLayout) {
  const Words exact{"precision=fp64", "backbone.width=2", "optimizer.lr=0.001"};
  scratch.write("train/red/broken.ppm", "P6");
  const Exit alone = run(on(1, "alone") + exact + Words{"max_steps=8"});
  const Exit first =
      run(on(3, "ranks") + exact + Words{"max_steps=6", "parallel.shard_optimizer=true"});
  ASSERT_EQ(first.status, 0) << first.err;
  EXPECT_EQ(first.number("ranks"), 3);
  EXPECT_EQ(first.number("unreadable_images"), alone.number("unreadable_images"));
  EXPECT_EQ(first.err.find("broken.ppm"), first.err.rfind("broken.ppm"));
  EXPECT_EQ(first.err.find("model:"), first.err.rfind("model:")) << "only one rank speaks";
  const Exit second = run(on(2, "ranks") + exact + Words{"max_steps=8", "micro_batch_size=2"});
  EXPECT_THAT(second.err, mentions("2 ranks with 4 images, in 2 micro-batches of 2"));

  EXPECT_LT(distance(metric("ranks", "loss"), metric("alone", "loss")), 1e-9);
  for (const std::string file : {"last.safetensors", "backbone.safetensors"}) {
    const SafetensorsFile ours(scratch / "ranks/" + file);
    const SafetensorsFile theirs(scratch / "alone/" + file);
    ASSERT_EQ(ours.names(), theirs.names());
    for (const std::string& name : ours.names())
      EXPECT_LT(relative_error(values_of(ours, name), values_of(theirs, name)), 1e-7) << name;
  }
}

TEST_F(Nproc, ASignalMakesAllRanksSaveOneStepAndExit75) {
  for (const int signal : {SIGTERM, SIGINT, SIGUSR1}) {
    const std::string output = std::to_string(signal);
    Process job(endless(output) + Words{"parallel.shard_optimizer=true"}, scratch.path());
    ASSERT_TRUE(job.wait_for("step 2/"));
    job.send(signal);
    const Exit stopped = job.finish();
    ASSERT_EQ(stopped.status, 75) << stopped.err;
    EXPECT_EQ(stopped.number("steps"), metric(output, "step").back());
    if (signal == SIGTERM) expect_to_continue(output);
  }
}

TEST_F(Nproc, ASignalToOneRankStopsThemAll) {
  const Exit stopped = after_signalling_rank_1(SIGUSR1);
  EXPECT_EQ(stopped.status, 75) << stopped.err;
}

TEST_F(Nproc, ASignalToEveryProcessLeavesTimeForASlowSave) {
  Process job(endless("run") + Words{"checkpoint_every=100000"}, scratch.path());
  ASSERT_TRUE(job.wait_for("step 2/"));
  {
    const FileLock slow_disk(scratch / "run/last.safetensors.partial", FileLock::wait);
    for (const pid_t process : tree_of(job.id())) kill(process, SIGTERM);
    std::this_thread::sleep_for(std::chrono::seconds(3));  // mpirun would allow two at most
  }
  const Exit stopped = job.finish();
  EXPECT_EQ(stopped.status, 75) << stopped.err;
  EXPECT_TRUE(is_there(scratch / "run/last.safetensors"));
}

TEST_F(Nproc, RanksDoNotOutliveTheirKilledParent) {
  Process job(endless("run"), scratch.path());
  ASSERT_TRUE(job.wait_for("step 2/"));
  const std::vector<pid_t> all = tree_of(job.id());
  ASSERT_EQ(all.size(), 4);
  job.send(SIGKILL);
  const auto lives = [](pid_t process) { return is_there(fmt::format("/proc/{}/exe", process)); };
  for (int tries = 0; tries < 6000 && std::ranges::any_of(all, lives); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  for (const pid_t process : all) EXPECT_FALSE(lives(process) && kill(process, SIGKILL) == 0);
}

TEST_F(Nproc, ASuspensionOfAllRanksDoesNotCountTowardsTheTimeout) {
  Process job(endless("run") + Words{"parallel.timeout_s=3"}, scratch.path());
  ASSERT_TRUE(job.wait_for("step 2/"));
  // Rank 1 is paused first and goes on last, so that rank 0 is suspended while it waits.
  const pid_t first = find_rank(job.id(), 0);
  const pid_t second = find_rank(job.id(), 1);
  ASSERT_TRUE(first > 0 && second > 0);
  for (const auto& [rank, signal, milliseconds] : {std::tuple{second, SIGSTOP, 300},
                                                   {first, SIGSTOP, 3500},
                                                   {first, SIGCONT, 300},
                                                   {second, SIGCONT, 0}}) {
    kill(rank, signal);
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
  }
  job.send(SIGTERM);
  const Exit stopped = job.finish();
  EXPECT_EQ(stopped.status, 75) << stopped.err;
}

TEST_F(Nproc, ADeadRankEndsTheJobAndIsNamed) {
  const Exit ended = after_signalling_rank_1(SIGKILL);
  EXPECT_EQ(ended.status, 1);
  EXPECT_THAT(ended.err,
              testing::ContainsRegex("rank 0, step [0-9]+: .* in the .*rank 1 did not answer"));
  EXPECT_THAT(ended.out, mentions("\"error\""));
  expect_to_continue("run");
}

TEST_F(Nproc, APausedRankEndsTheJobAfterTheTimeout) {
  const Exit ended = after_signalling_rank_1(SIGSTOP, {"parallel.timeout_s=3"});
  EXPECT_EQ(ended.status, 1);
  EXPECT_THAT(ended.err,
              testing::ContainsRegex(
                  "rank 0, step [0-9]+: waited more than 3 s in the .*rank 1 did not answer"));
  expect_to_continue("run");
}

TEST_F(Nproc, ARunMovesFromStagesToServersToOneProcess) {
  const Words exact{"precision=fp64", "backbone.width=2",   "optimizer.lr=0.001",
                    "data.val=val",   "validate_every=0.5", "data.color_on_device=true"};
  ASSERT_EQ(run(on(1, "alone") + exact + Words{"max_steps=9"}).status, 0);
  const Exit staged =
      run(on(2, "moved") + exact +
          Words{"max_steps=3", "parallel={pipeline_stages: 2, pipeline_cuts: [layer2.1]}"});
  ASSERT_EQ(staged.status, 0) << staged.err;
  EXPECT_THAT(staged.err, mentions("stage 0: stem to layer2.0", "in 4 micro-batches of 2"));
  const Exit served =
      run(on(3, "moved") + exact +
          Words{"max_steps=6", "parallel={strategy: parameter_server, server_ranks: true}"});
  ASSERT_EQ(served.status, 0) << served.err;
  EXPECT_THAT(served.err, mentions("server: 1 for 2 trainers, on the last ranks, synchronous"));
  const Exit last =
      run({"passl_train", "--resume", "moved", "-o", "max_steps=9", "parallel.servers=2"});
  ASSERT_EQ(last.status, 0) << last.err;
  EXPECT_THAT(last.err, mentions("server_ranks leaves no rank to train"));
  for (const char* key : {"loss", "lr", "grad_norm", "effective_rank"})
    EXPECT_LT(distance(metric("moved", key), metric("alone", key)), 1e-8) << key;
}

TEST_F(Nproc, ARunMovesFromTensorRanksToShardsToOneProcess) {
  const Words exact{"precision=fp64", "backbone={name: vit_tiny, width: 8, depth: 2, heads: 2}",
                    "optimizer={name: adamw, lr: 0.001, epsilon: 1e-3}", "data.val=val",
                    "validate_every=0.5"};
  const Words vit{"passl_train", "-c", "moco.yaml", "--data", "train", "--resume", "--json"};
  const auto train = [&](const char* output, int ranks, const Words& more) {
    const Exit exit = run(vit +
                          Words{"--output", output, "--nproc", std::to_string(ranks), "-o",
                                "batch_size=8", "log_every=1"} +
                          exact + more);
    EXPECT_EQ(exit.status, 0) << exit.err;
    return exit.err;
  };
  train("alone", 1, {"max_steps=9"});
  EXPECT_THAT(
      train("moved", 4, {"max_steps=3", "parallel={tensor_ranks: 2, shard_optimizer: true}"}),
      mentions("2 replicas with 4 images", "2 tensor ranks share each"));
  train("moved", 2, {"max_steps=6", "parallel={tensor_ranks: 1, shard_optimizer: true}"});
  EXPECT_THAT(train("moved", 1, {"max_steps=9", "parallel.tensor_ranks=2"}),
              mentions("runs as 1 tensor rank", "--nproc 2"));
  ASSERT_EQ(metric("moved", "loss").size(), 9);
  for (const char* key : {"loss", "grad_norm", "effective_rank"})
    EXPECT_LT(distance(metric("moved", key), metric("alone", key)), 1e-8) << key;
}

TEST_F(Nproc, ADryRunListsTheLayoutsAndNamesOneThatFits) {
  const Words wide{"passl_train",
                   "-c",
                   "barlow_twins.yaml",
                   "--data",
                   "train",
                   "--json",
                   "-o",
                   "method={dim: 8192, hidden_dim: 8192}",
                   "data.image_size=16"};
  const Exit listed = run(wide + Words{"--dry-run", "--devices", "2", "--device-memory", "2"});
  EXPECT_THAT(listed.err, testing::ContainsRegex("\n +1 +1 +2 +yes .* no\n"));
  EXPECT_THAT(listed.out, mentions("layouts", "tensor_ranks", "sent_bytes"));
  const Exit refused = run(wide + Words{"memory_limit_gb=3.3"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, mentions("--nproc 2 -o parallel.tensor_ranks=2"));
  EXPECT_THAT(run(wide + Words{"--devices", "2"}).err, mentions("--devices needs --dry-run"));
}

TEST_F(Nproc, ADryRunShowsEachStageWithoutItsRanks) {
  const Words two = training("run") + Words{"parallel.pipeline_stages=2", "bn_group_size=2"};
  const Exit plan = run(two + Words{"--dry-run"});
  EXPECT_THAT(plan.err,
              mentions("stage 0: stem to", "layer4.1 and the heads", "of activations", "idle"));
  EXPECT_GT(plan.number("idle_share"), 0.15);
  EXPECT_LT(plan.number("idle_share"), 0.4);
  EXPECT_THAT(run(two + Words{"max_steps=1"}).err, mentions("runs as 1 stage", "--nproc 2"));
  EXPECT_THAT(run(two + Words{"parallel.pipeline_cuts=[layer9.0]"}).err,
              mentions("pipeline_cuts", "layer4.1"));
  EXPECT_THAT(run(two + Words{"parallel.pipeline_stages=10"}).err, mentions("Use 9 at most"));
}

TEST_F(Nproc, AsynchronousTrainersLogEveryUpdateOnceAndStopOnASignal) {
  const Words free{
      "parallel={strategy: parameter_server, servers: 2, asynchronous: true, max_staleness: 3}"};
  Process job(endless("run") + free, scratch.path());
  ASSERT_TRUE(job.wait_for("step 40/"));
  EXPECT_TRUE(is_there(scratch / "run/last.safetensors"));
  job.send(SIGTERM);
  const Exit stopped = job.finish();
  ASSERT_EQ(stopped.status, 75) << stopped.err;
  EXPECT_THAT(stopped.err, mentions("does not repeat"));
  EXPECT_GT(stopped.number("mean_staleness"), 0);
  EXPECT_THAT(metric("run", "staleness"), testing::Each(testing::Le(3)));
  ASSERT_EQ(run(on(2, "calm") + Words{"epochs=100000", "max_steps=40"}).status, 0);
  const std::vector<double> scheduled = metric("calm", "lr");
  const std::vector<double> rates = metric("run", "lr");
  const std::vector<double> staleness = metric("run", "staleness");
  for (size_t i = 0; i < 40; ++i)
    EXPECT_DOUBLE_EQ(rates.at(i), scheduled.at(i) / (1 + staleness.at(i)));

  const auto end = static_cast<int64_t>(stopped.number("steps")) + 7;
  const Exit ended = run(endless("run") + free + Words{fmt::format("max_steps={}", end)});
  ASSERT_EQ(ended.status, 0) << ended.err;
  std::vector<double> steps(end);
  std::iota(steps.begin(), steps.end(), 1);
  EXPECT_EQ(metric("run", "step"), steps);
  EXPECT_EQ(run({"passl_train", "--resume", "run", "-o", "max_steps=2"}).status, 0);
  EXPECT_THAT(run(training("other") + free + Words{"method=simclr", "method.queue_size=null"}).err,
              mentions("simclr cannot be trusted", "moco_v2"));
}

TEST_F(Nproc, WhatOnlyAServerCanRefuseIsRefusedOnAllRanks) {
  const Exit refused =
      run(on(2, "run") + Words{"parallel.strategy=parameter_server", "optimizer.exempt=[typo]"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, mentions("'typo' in optimizer.exempt"));
}

TEST_F(Nproc, ALostStageEndsTheJobAndIsNamed) {
  const Exit ended = after_signalling_rank_1(SIGKILL, {"parallel.pipeline_stages=2"});
  EXPECT_EQ(ended.status, 1);
  EXPECT_THAT(ended.err, mentions("rank 1 did not answer"));
  expect_to_continue("run");
}

TEST_F(Nproc, ALostServerEndsTheJobAndIsNamed) {
  const Exit ended = after_signalling_rank_1(
      SIGSTOP, {"parallel={strategy: parameter_server, server_ranks: true, timeout_s: 2}"});
  EXPECT_EQ(ended.status, 1);
  EXPECT_THAT(ended.err,
              mentions("in the exchange with the parameter server", "rank 1 did not answer"));
  expect_to_continue("run");
}

TEST_F(Nproc, RanksThatDifferAreRefused) {
  const auto expect_refusal = [&](const Words& change, const auto&... parts) {
    const Exit refused = run(mpirun() + as_rank(training("run")) + Words{":"} + as_rank(change));
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.err, mentions("rank 1", parts...));
    EXPECT_FALSE(is_there(scratch / "run"));
  };
  expect_refusal(training("run") + Words{"seed=4"}, "seed is 4");
  Words elsewhere = training("run");
  elsewhere[4] = "val";
  expect_refusal(elsewhere, "15 images", "51 images");
  elsewhere[4] = "nowhere";
  expect_refusal(elsewhere, "nowhere");
}

TEST_F(Nproc, ARankThatNeverStartsIsNotWaitedForForEver) {
  const Exit ended = run(mpirun() + Words{"-x", "PASSL_START_TIMEOUT_S=1"} +
                         as_rank(training("run")) + Words{":", "-n", "1", "sleep", "100"});
  EXPECT_NE(ended.status, 0);
  EXPECT_THAT(ended.err, mentions("not all of the 2 ranks"));
}

TEST_F(Nproc, TwoHostsTakeTheSameStepsAsOne) {
  const Words exact{"precision=fp64", "backbone.width=2", "max_steps=3"};
  Words words = training("apart") + exact;
  words[0] = PASSL_BIN_DIR "/" + words[0];
  const Exit apart = run(Words{PASSL_SOURCE_DIR "/tools/two-hosts"} + words);
  if (apart.status == 77) GTEST_SKIP() << "network namespaces need root and iproute2";
  ASSERT_EQ(apart.status, 0) << apart.err;
  EXPECT_EQ(apart.number("ranks"), 2);
  run(training("alone") + exact);
  EXPECT_LT(distance(metric("apart", "loss"), metric("alone", "loss")), 1e-9);
}

TEST_F(Nproc, TheSlurmScriptRequeuesOnlyARunThatWasStoppedAndNotCancelled) {
  const auto requeues = [&](const std::string& srun, const std::string& state = "RUNNING None",
                            int restarts = 0) {
    for (const auto& [name, body] :
         {std::pair{"srun", srun}, {"scontrol", "echo $@"}, {"squeue", "echo " + state}}) {
      std::filesystem::permissions(scratch.write(std::string("bin/") + name, "#!/bin/sh\n" + body),
                                   std::filesystem::perms::owner_all);
    }
    return run({"/usr/bin/env", "PATH=" + scratch / "bin:/usr/bin:/bin", "SLURM_JOB_ID=7",
                fmt::format("SLURM_RESTART_COUNT={}", restarts),
                std::string(PASSL_SOURCE_DIR "/tools/train.sbatch")})
               .out == "requeue 7\n";
  };
  for (const char* stopped : {"exit 75", "exit 138", "exit 143"}) EXPECT_TRUE(requeues(stopped));
  for (const char* over : {"exit 0", "exit 1", "exit 2", "exit 137", "kill $PPID; exit 75"})
    EXPECT_FALSE(requeues(over)) << over;
  EXPECT_FALSE(requeues("exit 75", "COMPLETING None"));
  EXPECT_TRUE(requeues("kill $PPID; exit 75", "COMPLETING TimeLimit"));
  EXPECT_FALSE(requeues("exit 75", "RUNNING None", 100));
}

TEST_F(Nproc, SlurmsVariablesAreBelievedOnlyWhereTheyMakeSense) {
  const auto under = [&](const Words& variables) {
    Words words = training("run") + Words{"max_steps=1"};
    words[0] = PASSL_BIN_DIR "/" + words[0];
    return run(Words{"/usr/bin/env"} + variables + words);
  };
  EXPECT_THAT(under({"SLURM_STEP_NUM_TASKS=2", "SLURM_PROCID=0"}).err, mentions("--mpi=pmix"));
  EXPECT_THAT(under({"SLURM_STEP_NUM_TASKS=2", "SLURM_PROCID=5"}).err,
              mentions("SLURM_PROCID is 5"));
  EXPECT_EQ(under({"SLURM_STEP_NUM_TASKS=2", "SLURM_PROCID=5"}).status, 2);
  EXPECT_EQ(under({"SLURM_NTASKS=8", "SLURM_PROCID=0"}).status, 0);  // a batch script without srun
}

TEST_F(Nproc, LayoutsThatCannotWorkAreRefusedWithTheNumbers) {
  const Exit small = run(training("run") + Words{"micro_batch_size=3"});
  EXPECT_EQ(small.status, 2);
  EXPECT_THAT(small.err, mentions("micro_batch_size is 3", "group of 4", "bn_group_size"));
  const Exit crowded = run(on(3, "run") + Words{"batch_size=2"});
  EXPECT_EQ(crowded.status, 2);
  EXPECT_THAT(crowded.out, mentions("error", "3 ranks"));
}

TEST_F(Nproc, AutoTakesTheLargestMicroBatchThatFitsAndARefusalNamesIt) {
  const Words large{"passl_train",
                    "-c",
                    "simclr.yaml",
                    "--data",
                    "synthetic",
                    "--output",
                    "run",
                    "--json",
                    "-o",
                    "data.image_size=32",
                    "batch_size=1024",
                    "precision=fp32",
                    "memory_limit_gb=2"};
  const Exit fitted = run(large + Words{"--dry-run"});
  const auto size = static_cast<int64_t>(fitted.number("micro_batch_size"));
  EXPECT_LT(fitted.number("memory_bytes"), 2e9);
  EXPECT_GT(fitted.number("memory_bytes"), 1.3e9);
  EXPECT_THAT(fitted.err, mentions(fmt::format("micro_batch_size = {}", size)));
  const Exit refused = run(large + Words{"micro_batch_size=1024"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, mentions(fmt::format("micro_batch_size to {}", size)));
  EXPECT_THAT(run(large + Words{"bn_group_size=1024"}).err, mentions("Lower bn_group_size to"));
}

}  // namespace
}  // namespace passl::test
