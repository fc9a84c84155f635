// Tests what a run does where the user has set nothing.

#include <csignal>
#include <fstream>
#include <iterator>
#include <set>

#include <nlohmann/json.hpp>

#include "core/support/files.h"
#include "core/support/random.h"
#include "tests/support/commands.h"
#include "tests/support/images.h"

namespace passl::test {
namespace {

class Defaults : public CommandTest {
 protected:
  nlohmann::json recipe_for(const Words& more) const {
    const Exit planned = run(Words{"passl_train", "-c", "moco.yaml", "--dry-run", "--json"} + more);
    EXPECT_EQ(planned.status, 0) << planned.err;
    return nlohmann::json::parse(planned.out).at("recipe");
  }
};

TEST_F(Defaults, WeightsBringEveryKeyThatTheUserDidNotSet) {
  Random random(0);
  for (int i = 0; i < 16; ++i)
    scratch.write(fmt::format("scans/{}.pgm", i),
                  deep_picture(12, [&] { return random.below(3000); }));
  ASSERT_EQ(run(on({"scans"}, "first") +
                Words{"backbone={name: resnet34, stem: unpooled}",
                      "data={image_size: 10, range: [0, 5000], mean: 0.3, channels: 1}"})
                .status,
            0);
  const Words next{"passl_train", "-c",       "moco.yaml", "--data",   "scans", "--pretrained",
                   "first",       "--output", "next",      "--resume", "-o"};
  ASSERT_EQ(run(next + Words{"max_steps=0"}).status, 0);
  EXPECT_EQ(embeddings("next", "scans"), embeddings("first", "scans"));

  const auto own =
      recipe_for({"--data", "scans", "--load", "first", "-o", "data.image_size=12"}).at("data");
  EXPECT_EQ(own.at("preprocess").at(0).at("size"), 12);
  EXPECT_EQ(own.at("range").at(1), 5000);
  std::filesystem::remove_all(scratch / "first");
  EXPECT_EQ(run(next + Words{"max_steps=1"}).status, 0) << "it needs the weights no more";
}

TEST_F(Defaults, OtherProgramsWeightsBringTheirArchitectureAndAdaptToBands) {
  const Words weights{"--pretrained", PASSL_SOURCE_DIR "/tests/fixtures/weights/old.pth"};
  const auto backbone = recipe_for(weights + Words{"--data", "train"}).at("backbone");
  EXPECT_EQ(backbone.at("width"), 1);
  EXPECT_EQ(backbone.at("stem"), "imagenet");
  for (int i = 0; i < 8; ++i)
    scratch.write(fmt::format("bands/{}.tif", i), sample_file("bands_13"));
  EXPECT_EQ(recipe_for(weights + Words{"--data", "bands"}).at("data").at("channels"), 13);
}

TEST_F(Defaults, MocoWarmsUp) {
  EXPECT_EQ(recipe_for({"--data", "train"}).at("schedule").at("warmup_epochs"), 10);
}

TEST_F(Defaults, AClassifierLeavesOutUnlabelledRows) {
  std::string rows;
  for (int i = 0; i < 17; ++i)
    rows += fmt::format("train/red/{0:02}.ppm,red\ntrain/blue/{0:02}.ppm,{1}\n", i,
                        i < 9 ? "blue" : "NA");
  scratch.write("list.csv", rows);
  const Exit done = run({"passl_train", "-c", "supervised.yaml", "--data", "list.csv", "-o",
                         "backbone.width=4", "max_steps=1", "data.holdout=0"});
  EXPECT_THAT(done.err, mentions("8 of the 34", "data:   26 images", "done"));
}

TEST_F(Defaults, TensOfThousandsOfPathsTrainAndResume) {
  const Words paths(25'000, "./train/../train/../train/../train/red/00.ppm");
  ASSERT_EQ(run(on(paths, "run") + Words{"report=false"}).status, 0);
  ASSERT_GT(content("run/config.yaml").size(), 1'000'000);
  EXPECT_EQ(run({"passl_train", "--resume", "run", "-o", "max_steps=4"}).status, 0);
}

TEST_F(Defaults, AThinStripIsNotEnlargedWhole) {
  run(on({"train"}, "run") + Words{"data.image_size=64", "max_steps=0"});
  // Whole, it would be 64 x 32 million pixels.
  scratch.write("strip/a.pgm", "P5 1000000 2 255\n" + std::string(2'000'000, 'x'));
  scratch.write("strip/b.pgm", "P5 2 2 255\nxxxx");
  const std::vector<Values> rows = embeddings("run", "strip");
  EXPECT_EQ(rows.at(0), rows.at(1));
}

TEST_F(Defaults, IdleThreadsSpinOnlyBriefly) {
  const auto spins = [&](const std::string& setting) {
    const std::string said = run({"/usr/bin/env", "-u", "OMP_WAIT_POLICY", "OMP_NUM_THREADS=2",
                                  "OMP_DISPLAY_ENV=verbose", setting,
                                  std::string(PASSL_BIN_DIR "/passl_train"), "--version"})
                                 .err;
    return said.substr(said.rfind("GOMP_SPINCOUNT"));
  };
  EXPECT_THAT(spins("A=1"), testing::StartsWith("GOMP_SPINCOUNT = '10000'"));
  EXPECT_THAT(spins("GOMP_SPINCOUNT=5"), testing::StartsWith("GOMP_SPINCOUNT = '5'"));
}

/// Returns the addresses at which a process and its descendants listen, as /proc spells them.
void add_listeners(const std::string& id, std::vector<std::string>& addresses) {
  std::set<std::string> sockets;
  for (const auto& file : std::filesystem::directory_iterator("/proc/" + id + "/fd")) {
    std::error_code closed;
    sockets.insert(std::filesystem::read_symlink(file, closed));
  }
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream lines(table);
    for (std::string line; std::getline(lines, line);) {
      std::istringstream text(line);
      const Words fields{std::istream_iterator<std::string>(text), {}};
      if (fields[3] == "0A" && sockets.contains("socket:[" + fields[9] + "]"))
        addresses.push_back(fields[1].substr(0, fields[1].find(':')));
    }
  }
  std::ifstream children(fmt::format("/proc/{0}/task/{0}/children", id));
  for (std::string child; children >> child;) add_listeners(child, addresses);
}

TEST_F(Defaults, RanksOnOneMachineListenOnLoopbackAlone) {
  Process job(training("run") + Words{"epochs=100000", "--nproc", "2"}, scratch.path());
  ASSERT_TRUE(job.wait_for("step 2/"));
  std::vector<std::string> addresses;
  add_listeners(std::to_string(job.id()), addresses);
  job.send(SIGTERM);
  job.finish();
  if (addresses.empty()) GTEST_SKIP() << "this kernel does not list a process's children";
  EXPECT_THAT(addresses,
              testing::Each(testing::AnyOf("0100007F", "00000000000000000000000001000000")));
}

}  // namespace
}  // namespace passl::test
