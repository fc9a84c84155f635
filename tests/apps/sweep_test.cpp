// Tests passl_sweep: its results, halving, continuing after a kill, and its Slurm scripts.

#include <csignal>

#include "core/support/files.h"
#include "jobs/output/json.h"
#include "jobs/sweep/runner.h"
#include "jobs/sweep/standings.h"
#include "tests/support/commands.h"

namespace passl::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

class Sweeps : public CommandTest {
 protected:
  void write(const std::string& rest) const {
    scratch.write("files/small.yaml",
                  "base: moco.yaml\nbackbone: {width: 4}\nbatch_size: 8\nepochs: 2");
    scratch.write("files/sweep.yaml",
                  fmt::format("base: small.yaml\nset: {{data: train}}\n{}", rest));
  }
  static Words command(const std::string& output) {
    return {"passl_sweep", "--config", "files/sweep.yaml", "--output", output, "--jobs",
            "2",           "--json"};
  }
  std::vector<std::string> column(const std::string& output, const std::string& key) const {
    std::vector<std::string> values;
    const Setting results = parse_json(content(output + "/results.json"));
    for (const Setting& trial : results.child("trials")->children)
      values.push_back(trial.child(key) != nullptr ? trial.child(key)->value : "");
    return values;
  }
  /// Returns the log of each trial that has been scored.
  std::map<std::string, std::string> finished(const std::string& output) const {
    std::map<std::string, std::string> logs;
    for (const auto& trial : fs::directory_iterator(scratch / output + "/trials")) {
      if (is_there(trial.path() / "scores-1.json"))
        logs[trial.path()] = read_file(trial.path() / "log.txt");
    }
    return logs;
  }
};

TEST_F(Sweeps, OneKilledHalfwayGivesTheSameTableAndRepeatsNothing) {
  write(
      "grid: {optimizer.lr: [0.001, 0.01, 0.1], seed: [0, 1, 2, 3]}\nprobe: {train: train, val: "
      "val}");
  ASSERT_EQ(run(command("calm")).number("done"), 12);
  for (const auto& [signal, moment] :
       {std::pair{SIGTERM, "trial 003 starts"}, {SIGKILL, "trial 008 starts"}}) {
    Process sweep(command("killed"), scratch.path());
    ASSERT_TRUE(sweep.wait_for(moment));
    sweep.send(signal);
    EXPECT_EQ(sweep.finish().status, signal == SIGTERM ? 75 : 128 + SIGKILL);
  }
  const auto before = finished("killed");
  EXPECT_THAT(before.size(), testing::AllOf(testing::Ge(6), testing::Le(11)));
  ASSERT_EQ(run(command("killed")).status, 0);
  EXPECT_EQ(content("killed/results.csv"), content("calm/results.csv"));
  EXPECT_EQ(content("killed/results.json"), content("calm/results.json"));
  EXPECT_THAT(finished("killed"), testing::IsSupersetOf(before));
}

TEST_F(Sweeps, TheBestRecipeRepeatsTheWinnerOfHalving) {
  write("grid: {seed: [0, 1, 2, 3, 4]}\nhalving: {factor: 3}");
  const Exit exit = run(command("out"));
  EXPECT_EQ(exit.number("stopped"), 3);
  EXPECT_EQ(exit.number("steps"), 3 * 4 + 2 * 12);
  const Exit again =
      run({"passl_train", "--config", "out/best.yaml", "--output", "again", "--json"});
  ASSERT_EQ(again.status, 0) << again.err;
  EXPECT_NEAR(again.number("loss"), std::stod(parse_json(exit.out).find("best.loss")->value), 0.05);
  EXPECT_EQ(SafetensorsFile(scratch / "again/last.safetensors").metadata().at("recipe"),
            SafetensorsFile(scratch / "out/best/last.safetensors").metadata().at("recipe"));
}

TEST_F(Sweeps, ClassifiersAreRankedByTheirOwnAccuracy) {
  write("grid: {optimizer.lr: [0, 0.05]}");
  ASSERT_EQ(
      run(command("out") + Words{"-o", "method=supervised", "data.val=val", "epochs=6"}).status, 0);
  EXPECT_THAT(column("out", "rank"), ElementsAre("2", "1"));
  EXPECT_GT(std::stod(column("out", "top1").at(1)), 90);
}

TEST_F(Sweeps, ViewsFindTheirImagesUnlessAllLookAlike) {
  for (int i = 0; i < 8; ++i) {
    const std::vector color{40 + 170 * (i % 2), 40 + 170 * (i / 2 % 2), 40 + 170 * (i / 4)};
    scratch.write(fmt::format("coloured/{}.ppm", i), noisy_picture(i, 12, color));
    scratch.write(fmt::format("alike/{}.ppm", i), noisy_picture(0));
  }
  write("grid: {data.train: [alike, coloured]}");
  ASSERT_EQ(run(command("out") + Words{"-o", "max_steps=0"}).status, 0);
  const std::vector<std::string> scores = column("out", "view_retrieval");
  EXPECT_EQ(std::stod(scores.at(0)), 100.0 / 8);
  EXPECT_GT(std::stod(scores.at(1)), 2 * 100.0 / 8);
}

TEST_F(Sweeps, AFailedTrialStopsNoOther) {
  write("grid: {optimizer.lr: [1e38, 0.01]}");
  EXPECT_EQ(run(command("out")).status, 0);
  EXPECT_THAT(column("out", "status"), ElementsAre("failed", "done"));
  EXPECT_THAT(column("out", "error"), ElementsAre(mentions("diverged"), ""));
  write("grid: {optimizer.lr: [1e38]}");
  EXPECT_EQ(run(command("hopeless")).status, 1);
  EXPECT_FALSE(is_there(scratch / "hopeless/best.yaml"));
  const Words mended{"-o", "optimizer.groups=[{match: '*', lr_scale: 0}]"};
  EXPECT_EQ(run(command("hopeless") + mended).status, 0);
}

TEST_F(Sweeps, EveryTrialIsCheckedBeforeAnyStarts) {
  ASSERT_EQ(run(training("weights") + Words{"max_steps=0"}).status, 0);
  for (const auto& [text, complaint] : std::map<std::string, std::string>{
           {"grid: {batch_size: [8, 800]}", "trial 002 (batch_size=800): files/sweep.yaml:3"},
           {"grid: {optimizer.lrr: [1]}", "'optimizer.lr'"},
           {"grid: {optimizer.lr: [1], optimizer.base_lr: [1, 2]}", "has no effect"},
           {"random: {count: 1, batch_size: {uniform: [8, 16]}}", "integer: true"},
           {"grid: {seed: [1]}\nrank_by: top1", "needs a classifier"},
           {"grid: {data.train: [train, nowhere]}", "nowhere"},
           {"grid: {pretrained: [weights], backbone.width: [4, 8]}", "trial 002"},
           {"grid: {seed: [1]}\nprobe: {train: train/red}", "no labels"}}) {
    write(text);
    const Exit exit = run(command("out"));
    EXPECT_EQ(exit.status, 2);
    EXPECT_THAT(exit.err, mentions(complaint));
    EXPECT_FALSE(is_there(scratch / "out"));
  }
}

TEST_F(Sweeps, OneMayGrowButNotChange) {
  write("grid: {seed: [5]}");
  ASSERT_EQ(run(command("out")).status, 0);
  const auto before = finished("out");
  write("grid: {seed: [4, 5.0]}");
  fs::rename(scratch / "train", scratch / "moved");
  EXPECT_EQ(run(command("out") + Words{"--data", "moved/", "-o", "log_every=3"}).number("done"), 2);
  fs::rename(scratch / "moved", scratch / "train");
  EXPECT_THAT(finished("out"), testing::IsSupersetOf(before));

  const std::string table = content("out/results.csv");
  EXPECT_THAT(run(command("out") + Words{"-o", "epochs=3"}).err,
              mentions("epochs is 3, but was 2"));
  write("grid: {seed: [4]}");
  EXPECT_THAT(run(command("out")).err, mentions("lacks: seed=5"));
  write("grid: {seed: [4, 5]}\nprobe: {train: train}");
  EXPECT_THAT(run(command("out")).err, mentions("another probe"));
  write("grid: {seed: [4, 5]}");
  fs::remove(scratch / "train/red/00.ppm");
  EXPECT_THAT(run(command("out")).err, mentions("other images"));
  EXPECT_EQ(content("out/results.csv"), table);
  scratch.write("mine/results.csv", "mine");
  EXPECT_EQ(run(command("mine")).status, 2);
}

TEST_F(Sweeps, SlurmsScriptsRunTheRoundsInAFolderOfAnyName) {
  // These stand-ins for Slurm run an array's tasks in turn. The third task is killed once, and
  // the fourth each time.
  scratch.write("bin/sbatch", R"(#!/bin/bash
echo "$@" >> submitted
for task in $(seq $(sed -n 's/^#SBATCH --array=1-//p' "${@: -2:1}")); do
  SLURM_ARRAY_JOB_ID=41 SLURM_ARRAY_TASK_ID=$task bash "${@: -2}" >&2
done
echo '41;cluster')");
  scratch.write("bin/srun", R"(#!/bin/bash
((SLURM_ARRAY_TASK_ID == 4)) && exit 137
((SLURM_ARRAY_TASK_ID == 3)) && mkdir killed 2>/dev/null && exit 137
exec "${@:2}")");
  scratch.write("bin/squeue", "#!/bin/bash\necho RUNNING None");
  for (const char* name : {"bin/sbatch", "bin/srun", "bin/squeue"})
    fs::permissions(scratch / name, fs::perms::owner_all);
  const std::string output = "it's $(touch oops) `touch oops` %j\n\"x\"";
  write("grid: {seed: [0, 1, 2, 3]}\nhalving: {factor: 4}");
  ASSERT_EQ(run(command(output) + Words{"--slurm"}).number("pending"), 4);
  EXPECT_TRUE(finished(output).empty());

  const Exit exit = run({"/usr/bin/env", fmt::format("PATH={}:/usr/bin:/bin", scratch / "bin"),
                         scratch / output + "/submit.sh", "--time=5"});
  ASSERT_EQ(exit.status, 0) << exit.err;
  EXPECT_EQ(content(output + "/submitted"),
            "--parsable --time=5 trial.sbatch 1\n--parsable --dependency=afterany:41 --time=5 "
            "trial.sbatch 2\n");
  EXPECT_THAT(column(output, "status"),
              testing::UnorderedElementsAre("done", "stopped", "stopped", "failed"));
  EXPECT_THAT(column(output, "error"), ElementsAre("", "", "", mentions("137")));
  EXPECT_FALSE(is_there(scratch / "oops") || is_there(scratch / output + "/oops"));
}

TEST_F(Sweeps, HalvingGoesOnWithoutATrialOnlyIfItHasFailed) {
  write("grid: {seed: [0, 1]}\nhalving: {factor: 2}");
  ASSERT_EQ(run(command("out") + Words{"--slurm"}).status, 0);
  const auto task = [](const char* trial, const char* round) {
    return Words{"passl_sweep", "--output", "out", "--trial", trial, "--round", round};
  };
  ASSERT_EQ(run(task("1", "1")).status, 0);
  expect_refusal(task("1", "2"), "round 1 is not over", "002", "--fail");
  EXPECT_THAT(column("out", "status"), ElementsAre("pending", "pending"));

  ASSERT_EQ(run(task("2", "1") + Words{"--fail", "too large"}).status, 0);
  ASSERT_EQ(run(task("1", "2")).status, 0);
  EXPECT_THAT(column("out", "error"), ElementsAre("", "too large"));
  fs::remove(scratch / "out/best.yaml");  // as if the trial was stopped just after its scores
  ASSERT_EQ(run(task("1", "2")).status, 0);
  EXPECT_THAT(content("out/best.yaml"), mentions("trial 001"));

  // The failed trial is due again, and may yet win.
  ASSERT_EQ(run(command("out") + Words{"--slurm"}).status, 0);
  EXPECT_FALSE(is_there(scratch / "out/best.yaml") || is_there(scratch / "out/best"));
}

TEST(Standings, FollowTheScoreAndNeverTheLoss) {
  const Scratch scratch;
  const SweepFolder folder(scratch.path());
  const SweepPlan plan{
      {}, {.rank_by = "knn_top1", .rounds = 2, .factor = 2}, std::vector<SweepPlan::Trial>(4)};
  const auto score = [&](size_t trial, int64_t round, double value) {
    make_writable_folder(folder.trial(trial));
    folder.write_scores(trial, round, {{"steps", 1}, {"knn_top1", value}, {"loss", value}});
  };
  const auto states = [&] {
    std::string text;
    for (const Standing& each : read_standings(plan, folder))
      text += fmt::format("{}{} ", name_of(each.status), each.rank);
    return text;
  };
  score(0, 0, 10);
  score(1, 0, 40);
  score(2, 0, 30);
  EXPECT_EQ(states(), "pending3 pending1 pending2 pending0 ");
  score(3, 0, 30);
  score(1, 1, 5);
  EXPECT_EQ(states(), "stopped4 done1 pending2 stopped3 ");
  score(2, 1, 6);
  EXPECT_EQ(states(), "stopped4 done2 done1 stopped3 ");
}

TEST(Slots, AreApartAndAlike) {
  const std::vector<Slot> slots = make_slots(
      2, {2, 3, 5, 7, 9}, {{.index = 0, .name = ""}, {.index = 2, .name = ""}}, "4,5,GPU-ab");
  EXPECT_THAT(slots[0].cores, ElementsAre(2, 3));
  EXPECT_THAT(slots[1].cores, ElementsAre(5, 7));
  EXPECT_EQ(slots[0].gpu, "4");
  EXPECT_EQ(slots[1].gpu, "GPU-ab");
  EXPECT_EQ(make_slots(3, {0, 1}, {}, "")[2].cores, std::vector{0});
}

}  // namespace
}  // namespace passl::test
