// Tests passl_train as a single process, through its command line.
#include <csignal>
#include <numeric>

#include "core/support/files.h"
#include "tests/support/commands.h"

namespace passl::test {
namespace {

using Train = CommandTest;

TEST_F(Train, WritesItsFolderAndOneJsonObject) {
  const Exit exit = run(training("run") + Words{"epochs=2", "log_every=5"});
  ASSERT_EQ(exit.status, 0) << exit.err;
  EXPECT_EQ(exit.number("steps"), 12);
  EXPECT_EQ(exit.number("loss"), metric("run", "loss").back());
  EXPECT_GT(exit.number("images_per_s"), 0);
  EXPECT_THAT(metric("run", "step"), testing::ElementsAre(5, 10, 12));
  EXPECT_THAT(metric("run", "epoch"), testing::ElementsAre(1, 2, 2));
  EXPECT_THAT(metric("run", "data_wait"), testing::Each(testing::Le(1)));
  EXPECT_THAT(exit.err,
              mentions("auto: data.image_size = 12", "step 10/12", "img/s", "data wait", "left"));
  EXPECT_THAT(exit.err, testing::Not(testing::HasSubstr("\r")));
}

TEST_F(Train, TenStepsEqualFourAndAResumedSix) {
  for (const std::string precision : {"fp32", "bf16", "fp64"}) {
    const Words recipe{"precision=" + precision,
                       precision == "fp64" ? "backbone.width=2" : "backbone.width=16"};
    const Words whole = training("whole_" + precision) + recipe;
    const Words parts = training("parts_" + precision) + recipe;
    ASSERT_EQ(run(whole + Words{"max_steps=10", "data.threads=1"}).status, 0);
    ASSERT_EQ(run(parts + Words{"max_steps=4", "data.threads=2", "--resume"}).status, 0);
    const Exit resumed = run(parts + Words{"max_steps=10", "data.threads=5", "--resume"});
    ASSERT_THAT(resumed.err, mentions("continuing from step 4"));
    expect_same_run("whole_" + precision, "parts_" + precision);
  }
}

TEST_F(Train, ItsSavedFilesAloneRepeatOrContinueTheRun) {
  ASSERT_EQ(run(training("whole") + Words{"max_steps=8"}).status, 0);
  ASSERT_EQ(run({"passl_train", "-c", "whole/config.yaml", "--output", "again"}).status, 0);
  expect_same_run("whole", "again");

  ASSERT_EQ(run(training("start") + Words{"max_steps=0"}).status, 0);
  const Words rest{"--override", "max_steps=8", "--override", "log_every=1"};
  ASSERT_EQ(
      run(Words{"passl_train", "--resume", "start/last.safetensors", "--output", "fork"} + rest)
          .status,
      0);
  expect_same_run("whole", "fork");
  ASSERT_EQ(run(Words{"passl_train", "--resume", "--output", "start"} + rest).status, 0);
  expect_same_run("whole", "start");

  ASSERT_EQ(run(training("named") + Words{"max_steps=2"}).status, 0);
  ASSERT_EQ(run({"passl_train", "--resume", "named/last.safetensors", "-o", "max_steps=8"}).status,
            0);
  expect_same_run("whole", "named");

  const Exit finished = run({"passl_train", "--resume", "--output", "start", "--json"});
  EXPECT_EQ(finished.number("loss"), metric("whole", "loss").back());
  expect_same_run("whole", "start");
}

TEST_F(Train, SignalsAndKillsLoseNothing) {
  const Words endless = training("run") + Words{"epochs=100000", "checkpoint_every=7", "--resume"};
  for (const int signal : {SIGTERM, SIGKILL, SIGUSR1, SIGINT, SIGHUP}) {
    const size_t logged = is_there(scratch / "run") ? metric("run", "step").size() : 0;
    Process process(endless, scratch.path());
    ASSERT_TRUE(process.wait_for(fmt::format("step {}/", logged + 10)));
    process.send(SIGPIPE);  // as when the same Ctrl-C has ended a `tee`
    process.send(signal);
    EXPECT_EQ(process.finish().status, signal == SIGKILL ? 128 + SIGKILL : 75);
  }
  const std::string steps = fmt::format("max_steps={}", metric("run", "step").size());
  ASSERT_EQ(run(training("calm") + Words{"epochs=100000", "checkpoint_every=1000", steps}).status,
            0);
  expect_same_run("run", "calm");
}

TEST_F(Train, TwoRunsCannotShareAFolder) {
  const Words endless = training("run") + Words{"epochs=100000", "--resume"};
  const Process first(endless, scratch.path());
  ASSERT_TRUE(first.wait_for("step 1/"));
  expect_refusal(endless, "another passl_train");
}

TEST_F(Train, NeverOverwritesARun) {
  const Words command = training("run") + Words{"max_steps=2"};
  ASSERT_EQ(run(command).status, 0);
  std::filesystem::copy(scratch / "run", scratch / "copy");
  expect_refusal(command, "already holds a run", "--resume");
  expect_refusal(command + Words{"seed=1", "--resume"}, "seed is 1, but was 0");
  expect_refusal(command + Words{"--resume", "copy/last.safetensors"}, "would overwrite");
  expect_refusal(command + Words{"--resume", "run/backbone.safetensors"}, "only a backbone");
  std::filesystem::rename(scratch / "train/red/00.ppm", scratch / "train/red/new.ppm");
  expect_refusal(command + Words{"--resume"}, "other images");
  expect_same_run("run", "copy");
  EXPECT_EQ(content("run/config.yaml"), content("copy/config.yaml"));

  std::filesystem::remove(scratch / "run/last.safetensors");
  expect_refusal(command + Words{"--resume"}, "no last.safetensors");
}

TEST_F(Train, NeverOverwritesTheUsersOwnRecipe) {
  scratch.write("run/config.yaml", "base: moco.yaml  # mine");
  expect_refusal(training("run") + Words{"--resume"}, "would overwrite run/config.yaml");
  EXPECT_EQ(content("run/config.yaml"), "base: moco.yaml  # mine");
}

TEST_F(Train, StartsAgainIfItEndedBeforeItsFirstSave) {
  const Words command{"max_steps=3", "--resume"};
  ASSERT_EQ(run(training("whole") + command).status, 0);
  scratch.write("run/config.yaml", content("whole/config.yaml"));
  scratch.write("run/metrics.jsonl", content("whole/metrics.jsonl").substr(0, 250));
  ASSERT_EQ(run(training("run") + command).status, 0);
  expect_same_run("whole", "run");
}

TEST_F(Train, BadInputGetsStatusTwoAndChangesNothing) {
  const Words base{"passl_train", "--config", "moco.yaml", "--output", "run"};
  create_directory(std::filesystem::path(scratch / "empty"));
  expect_refusal(base + Words{"--data", "nowhere"}, "nowhere", "No such file");
  expect_refusal(base + Words{"--data", "empty"}, "no images in", "empty", ".jpg");
  expect_refusal(base + Words{"--data", "train", "-o", "batch_size=256"}, "batch_size", "256",
                 "51 images");
  expect_refusal(base + Words{"--data", "train/red/00.ppm"}, "batch_size", "only 1 images");
  expect_refusal(base + Words{"--data", ""}, "--data is empty");
  expect_refusal(base + Words{"--resume", ""}, "--resume is empty");
  expect_refusal({"passl_train", "--resume", "--output", "run"}, "run holds no run");
  expect_refusal(base + Words{"--dat", "train"}, "--dat", "--help");
  expect_refusal(base + Words{"--resume", "gone.safetensors"}, "gone.safetensors");
  expect_refusal(base + Words{"--data", "synthetic", "-o", "batch_size=1000000"}, "GB of memory",
                 "batch_size");
  expect_refusal(training("run") + Words{"epocs=1"}, "epocs", "'epochs'");
  expect_refusal(training("run") + Words{"data.val=train/red"}, "no labels");
  expect_refusal(training("train/red/00.ppm/run"), "cannot write");
  expect_refusal({"passl_train", "moco.yaml"}, "'moco.yaml' follows no flag");
  expect_refusal({"passl_train"}, "--config");
  EXPECT_FALSE(is_there(scratch / "run"));
}

TEST_F(Train, ADamagedCheckpointIsRefusedByEveryCommand) {
  const Words command = training("run") + Words{"max_steps=1"};
  ASSERT_EQ(run(command).status, 0);
  std::string flipped = content("run/last.safetensors");
  flipped[flipped.size() - 100] ^= 1;
  for (const std::string& damaged :
       {flipped, flipped.substr(0, flipped.size() / 2), std::string()}) {
    scratch.write("run/last.safetensors", damaged);
    for (const Words& user :
         {command + Words{"--resume"},
          Words{"passl_probe", "--checkpoint", "run", "--train", "train", "--val", "val"},
          Words{"passl_embed", "--checkpoint", "run", "--data", "val", "--output", "x.npy"}}) {
      expect_refusal(user, "run/last.safetensors", "damaged");
    }
    EXPECT_TRUE(content("run/last.safetensors") == damaged);
  }
}

TEST_F(Train, AnUnreadableImageIsNamedOnceAndTheRunGoesOn) {
  scratch.write("train/red/03.ppm", "P6\n12");
  const Exit exit = run(training("run") + Words{"epochs=4"});
  EXPECT_EQ(exit.status, 0);
  EXPECT_EQ(exit.number("steps"), 24);
  EXPECT_EQ(exit.number("unreadable_images"), 1);
  EXPECT_THAT(exit.err, mentions("red/03.ppm"));
  EXPECT_EQ(exit.err.find("red/03.ppm"), exit.err.rfind("red/03.ppm"));
}

TEST_F(Train, DivergenceEndsTheRunWithAdvice) {
  const Exit exit = run(training("run") + Words{"optimizer.lr=1e30"});
  EXPECT_EQ(exit.status, 1);
  EXPECT_THAT(exit.err, mentions("changed nothing", "diverged", "optimizer.lr"));
  EXPECT_EQ(run(training("short") + Words{"optimizer.lr=1e30", "max_steps=5"}).status, 1);
  EXPECT_FALSE(is_there(scratch / "short/backbone.safetensors"));
}

TEST_F(Train, ADryRunPrintsThePlanAndWritesNothing) {
  const Exit exit = run({"passl_train", "--config-file", "imagenet/moco_v2_r50.yaml", "--data",
                         "synthetic", "--dry-run"});
  EXPECT_EQ(exit.status, 0);
  EXPECT_THAT(exit.out, mentions("queue_size: 65536", "name: resnet50"));
  EXPECT_THAT(exit.err, mentions("256 images in 8 batch-norm groups", "GB of activations"));
  EXPECT_FALSE(is_there(scratch / "runs"));
}

TEST_F(Train, LowersTheLossOnImagesThatDiffer) {
  for (int i = 0; i < 64; ++i) {
    scratch.write(fmt::format("tints/{}.ppm", i),
                  noisy_picture(i, 8, {45 + i % 4 * 55, 45 + i / 4 % 4 * 55, 45 + i / 16 * 55}));
  }
  ASSERT_EQ(
      run({"passl_train", "-c", "moco.yaml", "--data", "tints", "--output", "run", "-o",
           "backbone.width=4", "batch_size=32", "epochs=100", "log_every=1",
           "checkpoint_every=1000", "optimizer.lr=0.03", "data.augment=[random_resized_crop]"})
          .status,
      0);
  const std::vector<double> losses = metric("run", "loss");
  EXPECT_LT(std::reduce(losses.end() - 10, losses.end()),
            0.7 * std::reduce(losses.begin() + 1, losses.begin() + 11));
}

TEST_F(Train, EveryCommandHasHelpAndAVersion) {
  for (const std::string name : {"passl_train", "passl_probe", "passl_embed"}) {
    EXPECT_THAT(run({name, "--help"}).out, mentions(name + " --", "--json"));
    EXPECT_THAT(run({name, "--version"}).out,
                testing::MatchesRegex(name + " [0-9.]+\n" + (name == "passl_train" ? ".*" : "")));
  }
  EXPECT_THAT(run({"passl_train", "--version"}).out,
              testing::ContainsRegex("oneDNN [0-9].*cuda.*MPI v?[0-9].*OpenCV [0-9]"));
}

}  // namespace
}  // namespace passl::test
