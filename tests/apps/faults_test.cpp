// The accidents that may befall a long run: kills, damaged files, a full disk and vanishing data.
#include <algorithm>
#include <cmath>
#include <csignal>
#include <thread>

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/support/files.h"
#include "core/support/random.h"
#include "tests/support/commands.h"

namespace passl::test {
namespace {

namespace fs = std::filesystem;

class Faults : public CommandTest {
 protected:
  static Words until(int steps, const std::string& output = "run") {
    return training(output) + Words{"--resume", "-o", "epochs=100000", "checkpoint_every=2",
                                    fmt::format("max_steps={}", steps)};
  }

  void expect_to_end_as_if_undisturbed(int steps) const {
    const Exit rest = run(until(steps));
    ASSERT_EQ(rest.status, 0) << rest.err;
    ASSERT_EQ(run(until(steps, "calm") + Words{"checkpoint_every=100000"}).status, 0);
    expect_same_run("run", "calm");
  }

  /// Kills the run while it is writing `file`, and leaves behind the part that it had written.
  ///
  /// A save writes FILE.partial and then renames it. Here that name is a pipe which is too small
  /// for the file and which nobody drains. So once bytes arrive, the save has begun and cannot end.
  void kill_while_writing(const std::string& file) {
    constexpr int kPipeBytes = 4096;
    constexpr int kPatienceMs = 300'000;  // only keeps a broken program from hanging the test
    const std::string name = "run/" + file + ".partial";
    const std::string partial = scratch / name;
    fs::create_directories(scratch / "run");
    fs::remove(partial);
    ASSERT_EQ(mkfifo(partial.c_str(), 0600), 0);
    pollfd reader{.fd = open(partial.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC),
                  .events = POLLIN,
                  .revents = 0};
    ASSERT_GE(fcntl(reader.fd, F_SETPIPE_SZ, kPipeBytes), 0);

    Process process(until(3000) + Words{"checkpoint_every=1"}, scratch.path());
    ASSERT_TRUE(process.wait_for("img/s"));
    ASSERT_EQ(poll(&reader, 1, kPatienceMs), 1);
    process.send(SIGKILL);
    ASSERT_EQ(process.finish().status, 128 + SIGKILL);

    std::string written(kPipeBytes, '\0');
    const ssize_t count = read(reader.fd, written.data(), written.size());
    close(reader.fd);
    ASSERT_GT(count, 0) << "the save had not begun";
    ASSERT_TRUE(fs::is_fifo(partial)) << "the save had ended";
    written.resize(count);
    fs::remove(partial);
    scratch.write(name, written);
  }

  std::vector<std::string> earlier() const {
    std::vector<std::string> names;
    for (const auto& file : fs::directory_iterator(scratch / "run/earlier"))
      names.push_back(file.path().stem());
    return names;
  }
};

// The run saves at every step, so the random kills, whose number PASSL_KILLS sets, often fall
// within a save. Two more kills are certain to: one within each of the files that a save writes.
TEST_F(Faults, KillsAtRandomMomentsChangeNoBit) {
  const char* given = std::getenv("PASSL_KILLS");
  const int64_t kills = given != nullptr ? std::stoll(given) : 12;
  Random random(0);
  for (int64_t kill = 0; kill < kills; ++kill) {
    Process process(until(3000) + Words{"checkpoint_every=1"}, scratch.path());
    ASSERT_TRUE(process.wait_for(kill % 4 == 1 ? "memory:" : "img/s"));
    std::this_thread::sleep_for(std::chrono::microseconds(random.below(60'000)));
    process.send(SIGKILL);
    ASSERT_EQ(process.finish().status, 128 + SIGKILL);
  }
  ASSERT_NO_FATAL_FAILURE(kill_while_writing("backbone.safetensors"));
  const std::string state = content("run/last.safetensors");
  ASSERT_NO_FATAL_FAILURE(kill_while_writing("last.safetensors"));
  EXPECT_LT(fs::file_size(scratch / "run/last.safetensors.partial"), state.size());
  EXPECT_TRUE(content("run/last.safetensors") == state) << "an unfinished save changed the state";

  const auto steps = static_cast<int>(std::ranges::count(content("run/metrics.jsonl"), '\n'));
  expect_to_end_as_if_undisturbed(steps + 2);
}

TEST_F(Faults, KeepsTheLastFewCheckpoints) {
  ASSERT_EQ(run(until(9)).status, 0);
  EXPECT_THAT(run({"passl_train", "--resume", "run/earlier/00000006.safetensors"}).err,
              mentions("--output NEW"));
  EXPECT_THAT(earlier(), testing::UnorderedElementsAre("00000006", "00000008"));
  ASSERT_EQ(run(until(12) + Words{"keep_checkpoints=1"}).status, 0);
  EXPECT_THAT(earlier(), testing::IsEmpty());
}

TEST_F(Faults, FallsBackToTheNewestWholeCheckpointAndSaysSo) {
  ASSERT_EQ(run(until(8)).status, 0);
  fs::resize_file(scratch / "run/last.safetensors", 5000);
  std::string flipped = content("run/earlier/00000006.safetensors");
  flipped[flipped.size() / 2] ^= 4;
  scratch.write("run/earlier/00000006.safetensors", flipped);
  EXPECT_THAT(run({"passl_train", "--resume", "run", "-o", "max_steps=5"}).err,
              mentions("falling back to run/earlier/00000004", "last.safetensors is damaged",
                       "00000006.safetensors is damaged", "continuing from step 4"));
  EXPECT_THAT(earlier(), testing::ElementsAre("00000004"));

  fs::remove(scratch / "run/last.safetensors");
  expect_to_end_as_if_undisturbed(10);
}

TEST_F(Faults, AFullDiskEndsTheRunAndLeavesItsCheckpoint) {
  int steps = 2;
  ASSERT_EQ(run(until(steps)).status, 0);
  for (const std::string file : {"last.safetensors", "backbone.safetensors", "config.yaml"}) {
    fs::create_symlink("/dev/full", scratch / "run/" + file + ".partial");
    const Exit failed = run(until(steps += 6));
    EXPECT_EQ(failed.status, 1);
    EXPECT_THAT(failed.err, mentions("run/" + file, "No space left on device"));
  }
  expect_to_end_as_if_undisturbed(steps);
}

TEST_F(Faults, AFolderThatCannotBeWrittenToEndsTheRunAndLeavesItsCheckpoint) {
  Process process(until(3000), scratch.path());
  ASSERT_TRUE(process.wait_for("step 6/"));
  fs::rename(scratch / "run", scratch / "away");  // permissions would not stop root
  const Exit failed = process.finish();
  EXPECT_EQ(failed.status, 1);
  EXPECT_THAT(failed.err, mentions("cannot write run/"));
  fs::remove_all(scratch / "run");
  fs::rename(scratch / "away", scratch / "run");
  expect_to_end_as_if_undisturbed(static_cast<int>(metric("run", "step").size()) + 2);
}

TEST_F(Faults, DataThatVanishesEndsTheRunAndLeavesItsCheckpoint) {
  Process process(until(3000) + Words{"data.cache=false"}, scratch.path());
  ASSERT_TRUE(process.wait_for("step 3/"));
  fs::rename(scratch / "train", scratch / "away");
  const Exit failed = process.finish();
  EXPECT_EQ(failed.status, 1);
  EXPECT_THAT(failed.err, mentions("could not be read"));
  fs::rename(scratch / "away", scratch / "train");
  expect_to_end_as_if_undisturbed(static_cast<int>(metric("run", "step").size()) + 2);
}

TEST_F(Faults, AProfileAccountsForTheStepAndChangesNothing) {
  const Exit profiled = run(until(3) + Words{"--profile"});
  EXPECT_THAT(profiled.err,
              mentions("over 2 steps", "ConvWeightGrad", "BatchNormGrad", "trace.json"));
  double end = 0;
  const nlohmann::json trace = nlohmann::json::parse(content("run/trace.json"));
  for (const nlohmann::json& event : trace.at("traceEvents")) {
    EXPECT_GE(event.at("ts"), end) << "events must not overlap";
    end = event.at("ts").get<double>() + event.at("dur").get<double>();
  }
  EXPECT_GT(trace.at("traceEvents").size(), 300);
  expect_to_end_as_if_undisturbed(4);
}

TEST_F(Faults, RecomputingSavesMemoryAndIsChosenForLargeActivations) {
  const auto plan = [&](const std::string& setting) {
    return run(training("run") + Words{"backbone={name: resnet50, width: 64}",
                                       "data.image_size=224", "batch_size=32", "device=cpu",
                                       "precision=fp32", setting, "--dry-run"});
  };
  const double norms = plan("recompute=norms").number("memory_bytes");
  EXPECT_LT(norms, 0.8 * plan("recompute=none").number("memory_bytes"));
  EXPECT_LT(plan("recompute=blocks").number("memory_bytes"), norms);
  EXPECT_EQ(plan("recompute=auto").number("memory_bytes"), norms);
}

TEST_F(Faults, DivergenceLeavesAFiniteCheckpoint) {
  ASSERT_EQ(run(until(50) + Words{"optimizer.lr=1e30", "checkpoint_every=1"}).status, 1);
  const SafetensorsFile saved(scratch / "run/last.safetensors");
  for (const std::string& name : saved.names()) {
    for (const double value : values_of(saved, name)) ASSERT_TRUE(std::isfinite(value)) << name;
  }
}

TEST_F(Faults, AResumedRunNeedsNoMoreMemory) {
  const auto peak = [&] {
    const size_t logged = is_there(scratch / "run") ? metric("run", "step").size() : 0;
    Process process(until(3000) + Words{"backbone.width=24", "report=false"}, scratch.path());
    EXPECT_TRUE(process.wait_for(fmt::format("step {}/", logged + 5)));
    const std::string status = read_file(fmt::format("/proc/{}/status", process.id()));
    process.send(SIGTERM);
    process.finish();
    return std::stod(status.substr(status.find("VmHWM:") + 6));
  };
  const double fresh = peak();
  EXPECT_LT(peak(), 1.2 * fresh);
}

}  // namespace
}  // namespace passl::test
