// Tests that no score misleads, whether by leaked, duplicated or unreadable images or by a wrong
// baseline.

#include <nlohmann/json.hpp>

#include "core/support/files.h"
#include "core/support/random.h"
#include "tests/support/commands.h"
#include "tests/support/images.h"

namespace passl::test {
namespace {

class HonestScores : public CommandTest {
 protected:
  HonestScores() { run(on({"train"}, "run")); }

  /// Returns an image that says nothing about its class, so that only a leak can score well on it.
  static std::string noise(int seed) {
    Image image = noise_image({12, 12}, {}, seed);
    return "P6 12 12 255\n" + std::string(reinterpret_cast<const char*>(image.view().pixels), 432);
  }
  void write_noise(const std::string& folder, int first, int count, int classes = 3) const {
    for (int i = first; i < first + count; ++i)
      scratch.write(fmt::format("{}/{}/{}.ppm", folder, i % classes, i), noise(i));
  }

  Exit probe(const Words& more) const {
    return run(Words{"passl_probe", "--checkpoint", "run", "--json"} + more);
  }
  static Values scores_of(const Exit& exit) {
    return {exit.number("linear_top1"), exit.number("knn_top1"), exit.number("val_images")};
  }
};

TEST_F(HonestScores, NoRenamingOrCopyingOfFilesChangesOne) {
  write_noise("a", 0, 45);
  write_noise("b", 45, 24);
  const Values with_val = scores_of(probe({"--train", "a", "--val", "b"}));
  const Values in_folds = scores_of(probe({"--train", "a"}));
  const Values split = scores_of(probe({"--train", "a", "--holdout", "0.2"}));
  Random random(0);
  for (int trial = 0; trial < 5; ++trial) {
    const auto copy = [&](const char* side, int image) {
      std::string file = noise(image);
      if (random.chance(0.5)) file.insert(2, "\n# saved again\n");
      scratch.write(fmt::format("{}{}/{}/{}.ppm", side, trial, image % 3, random.bits()), file);
    };
    for (int image = 0; image < 69; ++image) {
      for (int64_t copies = random.below(3); copies >= 0; --copies)
        copy(image < 45 ? "a" : "b", image);
    }
    const std::string train = fmt::format("a{}", trial);
    EXPECT_EQ(scores_of(probe({"--train", train})), in_folds);
    EXPECT_EQ(scores_of(probe({"--train", train, "--holdout", "0.2"})), split);
    for (int image = 45; image < 45 + 4 * trial; ++image) copy("a", image);
    const Exit leaky = probe({"--train", train, "--val", fmt::format("b{}", trial)});
    EXPECT_EQ(scores_of(leaky), with_val);
    EXPECT_EQ(leaky.number("overlap_images"), 4 * trial);
  }
  expect_refusal({"passl_probe", "--checkpoint", "run", "--train", "a", "--val", "a0"},
                 "45 of the 45", "both");
}

TEST_F(HonestScores, ValidationDuringARunKeepsAnImageToOneSide) {
  write_noise("a", 0, 45);
  write_noise("b", 45, 45);
  for (const Words& data : {Words{"a", "b"}, Words{"b"}}) {
    const Exit done = run(on(data, data[0] + "_run") + Words{"data.val=b"});
    EXPECT_EQ(done.number("overlap_images"), 45);
    EXPECT_LT(done.number("start_knn_top1"), 60);
    EXPECT_LT(done.number("knn_top1"), 60);
  }
  const Words classifier{"passl_train",      "-c",         "supervised.yaml", "--json", "-o",
                         "backbone.width=4", "max_steps=1"};
  EXPECT_EQ(run(classifier + Words{"data.val=[b, a/]", "--data", "a", "--output", "some"})
                .number("overlap_images"),
            45);
  expect_refusal(classifier + Words{"data.val=b", "--data", "a", "b", "--output", "none"}, "both");
  EXPECT_FALSE(is_there(scratch / "none"));
}

TEST_F(HonestScores, LosingAClassIsRefusedAndCountsReachTheTable) {
  write_noise("a", 0, 90);
  for (int i = 0; i < 2; ++i)
    scratch.write(fmt::format("a/rare/{}.jpg", i), "version https://git-lfs");
  expect_refusal({"passl_probe", "--checkpoint", "run", "--train", "a"}, "'rare'",
                 "--max-unreadable");
  expect_refusal({"passl_train", "-c", "supervised.yaml", "--data", "a", "--output", "new"},
                 "'rare'");
  EXPECT_EQ(probe({"--train", "a", "--max-unreadable", "0.1", "--csv", "s.csv"})
                .number("unreadable_images"),
            2);
  EXPECT_THAT(content("s.csv"), mentions("majority_top1,unreadable_images", ",2,0,0,0,0,0,0,0,"));
  for (int i = 0; i < 30; ++i) scratch.write(fmt::format("a/0/stub{}.jpg", i), "");
  expect_refusal(on({"a"}, "new"), "32 of the 122", "data.max_unreadable");
}

TEST_F(HonestScores, KFollowsTheClassesAndAGuessIsShown) {
  write_noise("a", 0, 36);
  write_noise("a", 100, 60, 1);
  write_noise("b", 200, 6);
  write_noise("b", 300, 4, 1);
  const Exit scored = probe({"--train", "a", "--val", "b"});
  EXPECT_EQ(scored.number("knn_k"), 12);
  EXPECT_EQ(scored.number("majority_top1"), 60);
  EXPECT_THAT(run({"passl_probe", "--checkpoint", "run", "--train", "a", "--val", "b"}).out,
              testing::AllOf(mentions("always guessing 60.00%"), testing::Not(mentions("top-5"))));
}

TEST_F(HonestScores, SgdsRateDoesNotDependOnTheValidationSet) {
  write_noise("a", 0, 60);
  std::set<double> rates;
  bool differs_from_the_papers = false;
  for (int set = 1; set <= 4; ++set) {
    write_noise(std::to_string(set), 100 * set, 12);
    const Exit scored = probe({"--train", "a", "--val", std::to_string(set), "--sgd-epochs", "3"});
    rates.insert(scored.number("sgd_lr"));
    EXPECT_GE(scored.number("sgd_top1_best_on_val"), scored.number("sgd_top1"));
    differs_from_the_papers |= scored.number("sgd_top1_best_on_val") > scored.number("sgd_top1");
  }
  EXPECT_EQ(rates.size(), 1);
  EXPECT_TRUE(differs_from_the_papers);
}

TEST_F(HonestScores, ARunFromPretrainedWeightsIsComparedWithThose) {
  constexpr const char* kErasingWeights =
      "optimizer={lr: 1, weight_decay: 1, momentum: 0, clip_grad_norm: 1e-30}";
  const Exit done =
      run(on({"train"}, "more") + Words{"pretrained=run", "data.val=val", "validate_every=0.5",
                                        kErasingWeights, "continuation.enabled=false",
                                        "schedule.warmup_epochs=0", "seed=5"});
  ASSERT_EQ(done.status, 0) << done.err;
  EXPECT_EQ(embeddings("more/start.safetensors", "val"), embeddings("run", "val"));
  write_noise("a", 0, 45);
  const Exit both =
      run({"passl_probe", "--checkpoint", "more", "--train", "a", "--with-untrained", "--json"});
  ASSERT_EQ(both.status, 0) << both.err;
  const auto start = nlohmann::json::parse(both.out).at("checkpoints").at(1);
  EXPECT_EQ(start.at("per_class"),
            nlohmann::json::parse(probe({"--train", "a"}).out).at("per_class"));

  const std::string metrics = content("more/metrics.jsonl");
  EXPECT_THAT(metrics, testing::StartsWith(R"({"step":0,"epoch":0,"knn_top1":100)"));
  EXPECT_THAT(content("more/report.html"), mentions("kNN top-1 at the start", "has fallen below"));
  EXPECT_THAT(metrics, mentions("has fallen below"));
  run({"passl_train", "--resume", "more", "-o", "max_steps=4"});
  EXPECT_THAT(content("more/report.html"), mentions("kNN top-1 at the start", "has fallen below"));

  std::filesystem::remove(scratch / "more/start.safetensors");
  expect_refusal({"passl_probe", "--checkpoint", "more", "--train", "a", "--untrained"},
                 "max_steps=0");
}

TEST_F(HonestScores, ImagesOnAnotherScaleAreCountedAndRefusedUntilTheRangeIsNamed) {
  Random random(0);
  const auto write = [&](const std::string& folder, int count, int high) {
    for (int i = 0; i < count; ++i)
      scratch.write(fmt::format("{}/{}/{}_{}.pgm", folder, i % 2, high, i),
                    deep_picture(12, [&] { return random.below(high); }));
  };
  write("scans", 40, 4096);
  ASSERT_EQ(run(on({"scans"}, "deep")).status, 0);
  const Exit windowed =
      run(on({"scans"}, "window") + Words{"data.range=[0, 1000]", "max_steps=5", "--nproc", "2"});
  EXPECT_EQ(windowed.number("clipped_images"), 40);
  EXPECT_THAT(windowed.err, mentions("; 40 clipped images"));
  EXPECT_THAT(content("window/report.html"), mentions("40 clipped images"));
  EXPECT_EQ(embeddings("window", "scans").size(), 40) << "a window is meant to clip";

  write("scans", 4, 65536);
  const Words probing{"passl_probe", "--checkpoint", "deep", "--train", "scans", "--json"};
  expect_refusal(probing, "4 of 44", "--range");
  EXPECT_EQ(run(probing + Words{"--range", "0,4095"}).number("clipped_images"), 4);
  expect_refusal(on({"scans"}, "mixed"), "40 of 44", "data.range=");
}

TEST_F(HonestScores, TheQuickstartPrintsThoseOfTheProbe) {
  for (const auto& [name, count] : {std::pair{"train", 120}, {"t10k", 40}}) {
    const std::string size{0, 0, 0, static_cast<char>(count)};
    std::string images =
        std::string("\0\0\x08\x03", 4) + size + std::string("\0\0\0\x0C\0\0\0\x0C", 8);
    std::string labels = std::string("\0\0\x08\x01", 4) + size;
    for (int i = 0; i < count; ++i) {
      labels += static_cast<char>(i % 10);
      images += noisy_picture(1000 * count + i, 12, std::vector(3, 100 + i % 10)).substr(20, 144);
    }
    scratch.write(fmt::format("mnist/{}-images-idx3-ubyte.gz", name), images);
    scratch.write(fmt::format("mnist/{}-labels-idx1-ubyte.gz", name), labels);
  }
  const Exit done =
      run({"/usr/bin/env", "QUICKSTART_DATA=mnist", std::string("PASSL_BIN=" PASSL_BIN_DIR),
           std::string(PASSL_SOURCE_DIR "/tools/quickstart"), "quick", "backbone.width=4",
           "method.queue_size=64"});
  ASSERT_EQ(done.status, 0) << done.err;
  for (const Words& which : {Words{}, Words{"--untrained"}}) {
    const Exit scored =
        run(Words{"passl_probe", "--checkpoint", "quick", "--json", "--train",
                  "mnist/train-images-idx3-ubyte.gz", "--val", "mnist/t10k-images-idx3-ubyte.gz"} +
            which);
    std::string row = which.empty() ? "quick" : "quick \\(untrained\\)";
    for (const char* key : {"linear_top1", "linear_top5", "linear_balanced", "knn_top1"})
      row += fmt::format(" +{:.2f}", scored.number(key));
    EXPECT_THAT(done.out, testing::ContainsRegex(row));
  }
}

}  // namespace
}  // namespace passl::test
