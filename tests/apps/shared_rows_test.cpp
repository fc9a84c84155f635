// Tests passl_embed and passl_predict as several ranks.

#include <filesystem>

#include "core/support/files.h"
#include "core/support/interruption.h"
#include "jobs/embed.h"
#include "jobs/predict.h"
#include "tests/support/commands.h"

namespace passl::test {
namespace {

class SharedRows : public CommandTest {
 protected:
  /// With a thread each, three ranks take two turns, and in the second one of them has no batch.
  void SetUp() override {
    for (int i = 0; i < 140; ++i) scratch.write(fmt::format("many/{:03}.ppm", i), noisy_picture(i));
    scratch.write("many/040.ppm", "P6");
    const Exit trained = run({"passl_train", "-c", "supervised.yaml", "--data", "train", "--output",
                              "run", "-o", "backbone.width=4", "batch_size=8", "max_steps=2"});
    ASSERT_EQ(trained.status, 0) << trained.err;
  }

  static Words command(const std::string& program, int ranks, const std::string& output,
                       const std::string& data = "many") {
    return {"/usr/bin/env",
            "OMP_NUM_THREADS=1",
            PASSL_BIN_DIR "/passl_" + program,
            "--json",
            "--checkpoint=run",
            "--data=" + data,
            "--output=" + output,
            fmt::format("--nproc={}", ranks)};
  }
};

TEST_F(SharedRows, FeaturesAreThoseOfOneRank) {
  for (const Words& more : {Words{}, Words{"--dense"}}) {
    const Exit alone = run(command("embed", 1, "f.npy") + more);
    const std::string both = content("f.npy") + content("f.txt");
    const Exit shared = run(command("embed", 3, "f.npy") + more);
    ASSERT_EQ(shared.status, 0) << shared.err;
    EXPECT_EQ(shared.number("images"), 139);
    EXPECT_EQ(shared.out, alone.out);
    EXPECT_TRUE(content("f.npy") + content("f.txt") == both);
    EXPECT_EQ(shared.err.find("040.ppm"), shared.err.rfind("040.ppm")) << "one rank reads it";
  }
  EXPECT_EQ(run(command("embed", 2, "few.npy", "val/red")).number("images"), 5);
}

TEST_F(SharedRows, LabelsAreThoseOfOneRank) {
  const Words predict{"--probabilities"};
  const Exit alone = run(command("predict", 1, "p.csv") + predict);
  std::filesystem::rename(scratch / "p.csv", scratch / "alone.csv");
  const Exit shared = run(command("predict", 3, "p.csv") + predict);
  ASSERT_EQ(shared.status, 0) << shared.err;
  EXPECT_EQ(shared.out, alone.out);
  EXPECT_EQ(content("p.csv"), content("alone.csv"));
}

TEST_F(SharedRows, ARefusalEndsAllRanksAndKeepsTheUsersFiles) {
  scratch.write("f.txt", "mine");
  scratch.write("p.csv", "mine");
  expect_refusal(command("embed", 2, "f.npy"), "would overwrite", "f.txt");
  expect_refusal(command("predict", 2, "p.csv"), "would overwrite", "p.csv");
  expect_refusal(command("embed", 2, "g.npy") + Words{"--max-unreadable=0"}, "1 of 140");
  EXPECT_EQ(content("f.txt") + content("p.csv"), "minemine");
  for (const char* name : {"f.npy", "f.npy.partial", "g.npy", "g.txt", "g.npy.partial"})
    EXPECT_FALSE(is_there(scratch / name)) << name;
}

TEST_F(SharedRows, AFileThatAppearsDuringTheWorkIsKept) {
  const BackboneRequest model{.checkpoint = scratch / "run"};
  std::string name;
  const Interruption at_each_batch([&] { scratch.write(name, "mine"); });
  name = "p.csv";
  EXPECT_THROW(predict({.backbone = model, .data = scratch / "val", .output = scratch / name}),
               InputError);
  name = "f.txt";
  EXPECT_THROW(embed({.backbone = model, .data = scratch / "val", .output = scratch / "f.npy"}),
               InputError);
  EXPECT_EQ(content("f.txt") + content("p.csv"), "minemine");
}

}  // namespace
}  // namespace passl::test
