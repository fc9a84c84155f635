// Tests the flags and the output files of passl_probe.

#include "core/support/files.h"
#include "jobs/output/json.h"
#include "jobs/output/table.h"
#include "tests/support/commands.h"

namespace passl::test {
namespace {

class Probe : public CommandTest {
 protected:
  void SetUp() override { ASSERT_EQ(run(training("run") + Words{"max_steps=2"}).status, 0); }

  Exit probe(const Words& more) const {
    return run(Words{"passl_probe", "--train", "train", "--checkpoint", "run"} + more);
  }

  /// Writes images whose colour only hints at their class, so that any change to a probe moves its
  /// score.
  void blur_the_classes() const {
    for (int i = 0; i < 150; ++i) {
      scratch.write(fmt::format("{}/{}/faint{}.ppm", i % 3 == 0 ? "val" : "train",
                                i % 2 == 0 ? "red" : "blue", i),
                    noisy_picture(100 + i, 12, {126 + 4 * (i % 2), 128, 128}));
    }
  }
};

double field(const Exit& exit, const std::string& path) {
  const Setting json = parse_json(exit.out);
  const Setting* found = json.find(path);
  return found != nullptr ? std::stod(found->value) : -1;
}

TEST_F(Probe, HoldsOutAShareOfEachClassWithoutAValidationSet) {
  scratch.write("train/lonely/only.ppm", noisy_picture(0));
  const Exit exit = probe({"--holdout", "0.3", "--json", "--predictions", "a.csv"});
  EXPECT_EQ(exit.number("val_images"), 15);
  EXPECT_EQ(exit.number("train_images"), 37);
  EXPECT_EQ(exit.number("linear_balanced"), 100);
  probe({"--holdout", "0.3", "--seed", "1", "--predictions", "b.csv"});
  EXPECT_NE(content("a.csv"), content("b.csv"));
}

TEST_F(Probe, EachRowOfATableIsThatCheckpointAlone) {
  blur_the_classes();
  ASSERT_EQ(run(training("other") + Words{"max_steps=0", "seed=5"}).status, 0);
  const Exit all = probe({"other", "--with-untrained", "--json", "--csv", "table.csv"});
  const Exit other = run({"passl_probe", "--train", "train", "--checkpoint", "other", "--json"});
  EXPECT_EQ(field(all, "checkpoints.1.knn_balanced"), other.number("knn_balanced"));
  EXPECT_EQ(field(all, "checkpoints.2.linear_top1"),
            probe({"--untrained", "--json"}).number("linear_top1"));
  EXPECT_EQ(field(all, "checkpoints.0.linear_top1"), all.number("linear_top1"));
  EXPECT_THAT(content("table.csv"),
              mentions("checkpoint,linear_top1,", "\nrun,", "\nrun (untrained),",
                       fmt::format("\nother,{},", other.number("linear_top1"))));
  const Exit refused = probe({"missing"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, testing::Not(mentions("features of")));
}

TEST_F(Probe, FewLabelsGetErrorBars) {
  blur_the_classes();
  const Exit exit = probe({"--val", "val", "--fractions", "0.1,1", "--repeats", "3", "--json"});
  EXPECT_EQ(field(exit, "fractions.0.train_images"), 7 + 2 + 7);
  EXPECT_GT(field(exit, "fractions.0.linear_top1_std"), 0);
  EXPECT_NEAR(field(exit, "fractions.1.linear_top1"), exit.number("linear_top1"), 1e-9);
  EXPECT_NEAR(field(exit, "fractions.1.linear_top1_std"), 0, 1e-9);
  EXPECT_THAT(probe({"--fractions", "0.5"}).out, mentions("linear_0.5", "±"));
  EXPECT_THAT(probe({"--fractions", "10"}).err, mentions("10% as 0.1"));
  EXPECT_THAT(probe({"--fractions", "10%"}).err, mentions("'10%'"));
}

TEST_F(Probe, ThePapersProtocolFindsARateThatLearns) {
  const Exit exit = probe({"--val", "val", "--sgd", "--sgd-epochs", "8", "--sgd-batch-size", "16",
                           "--sgd-rates", "1e39", "3", "--json"});
  ASSERT_EQ(exit.status, 0) << exit.err;
  EXPECT_EQ(exit.number("sgd_top1"), 100);
  EXPECT_EQ(exit.number("sgd_lr"), 3);
  EXPECT_EQ(field(exit, "sgd_rates.0.top1"), 0);
  EXPECT_THAT(probe({"--sgd-augment", "[{name: center_crop, sise: 3}]"}).err,
              mentions("--sgd-augment", "sise"));
}

TEST_F(Probe, NeitherRanksNorMemoryChangeTheScores) {
  blur_the_classes();
  scratch.write("val/red/zz_broken.png", "");
  const Words flags{"--val",       "val", "--fractions",  "0.3",        "--repeats",        "2",
                    "--knn-k",     "7",   "--sgd-epochs", "2",          "--sgd-batch-size", "20",
                    "--sgd-rates", "0.1", "--json",       "--no-cache", "--predictions"};
  const Exit alone = probe(flags + Words{"alone.csv"});
  ASSERT_EQ(alone.status, 0) << alone.err;
  EXPECT_LT(alone.number("linear_top1"), 100);
  EXPECT_EQ(probe(flags + Words{"small.csv", "--memory-gb", "1e-6"}).out, alone.out);
  const Exit three = probe(flags + Words{"three.csv", "--nproc", "3"});
  EXPECT_EQ(three.out, alone.out) << three.err;
  EXPECT_EQ(content("three.csv"), content("alone.csv"));
  EXPECT_THAT(three.err, mentions("zz_broken.png"));
}

TEST_F(Probe, NamesStayTextInTables) {
  std::filesystem::rename(scratch / "train/red", scratch / "train/=1+1,\"x\"");
  ASSERT_EQ(probe({"--confusion", "confusion.csv"}).status, 0);
  EXPECT_EQ(content("confusion.csv"), R"(checkpoint,class,"'=1+1,""x""",blue,green
run,"'=1+1,""x""",17,0,0
run,blue,0,17,0
run,green,0,0,17
)");
  EXPECT_EQ(csv_line({"-1.5e-3", "-inf", "@a", " +b", "a\nb", ""}),
            "-1.5e-3,'-inf,'@a,' +b,\"a\nb\",\n");
}

TEST_F(Probe, SparesAFileThatItDidNotWrite) {
  scratch.write("labels.csv", "path,label\n");
  EXPECT_EQ(probe({"--csv", "labels.csv"}).status, 2);
  EXPECT_EQ(content("labels.csv"), "path,label\n");
}

}  // namespace
}  // namespace passl::test
