// Tests embedding, probing and validation on trained checkpoints, and against torchvision and timm.

#include <cstdlib>

#include "core/support/files.h"
#include "jobs/inference/feature_extractor.h"
#include "models/backbones/resnet.h"
#include "tests/support/commands.h"

namespace passl::test {
namespace {

constexpr size_t kFeatures = 32;
constexpr size_t kNpyHeader = 128;

class Evaluate : public CommandTest {
 protected:
  void SetUp() override {
    ASSERT_EQ(
        run(training("run") + Words{"max_steps=6", "seed=3", "data.augment=[center_crop]"}).status,
        0);
  }

  Exit probe(const std::string& checkpoint, const Words& more = {}) const {
    return run(Words{"passl_probe", "--checkpoint", checkpoint, "--train", "train", "--val", "val",
                     "--json"} +
               more);
  }

  std::vector<double> embed(const std::string& checkpoint, const std::string& data) const {
    const Exit exit =
        run({"passl_embed", "--checkpoint", checkpoint, "--data", data, "--output", "out/x.npy"});
    EXPECT_EQ(exit.status, 0) << exit.err;
    const std::string file = content("out/x.npy");
    return decode(std::as_bytes(std::span(file)).subspan(kNpyHeader), DType::f32);
  }
};

TEST_F(Evaluate, TheProbeTellsColoursApartFromAnyFormOfCheckpoint) {
  const Exit exit = probe("run");
  ASSERT_EQ(exit.status, 0) << exit.err;
  EXPECT_EQ(exit.number("linear_top1"), 100);
  EXPECT_EQ(exit.number("linear_top5"), 100);
  EXPECT_EQ(exit.number("knn_top1"), 100);
  EXPECT_EQ(exit.number("val_images"), 15);
  EXPECT_EQ(probe("run/last.safetensors").out, exit.out);
  EXPECT_EQ(probe("run/backbone.safetensors").out, exit.out);
}

TEST_F(Evaluate, ValidationLabelsAreMatchedByNameAndNeverFitted) {
  const double penalty = probe("run").number("penalty");
  std::filesystem::remove_all(scratch / "val/blue");
  EXPECT_EQ(probe("run").number("linear_top1"), 100);

  std::filesystem::rename(scratch / "val/green", scratch / "val/blue");
  const Exit mislabelled = probe("run");
  EXPECT_EQ(mislabelled.number("linear_top1"), 50);
  EXPECT_EQ(mislabelled.number("knn_top1"), 50);
  EXPECT_EQ(mislabelled.number("penalty"), penalty);

  std::filesystem::rename(scratch / "val/blue", scratch / "val/pink");
  EXPECT_EQ(probe("run").status, 2);
  EXPECT_THAT(probe("run").err, mentions("'pink'"));
}

TEST_F(Evaluate, UntrainedMeansTheWeightsThatTheRunStartedFrom) {
  for (int i = 0; i < 600; ++i) {  // labels that nothing predicts, so that scores show the weights
    scratch.write(fmt::format("{}/{}/noise{}.ppm", i % 3 == 0 ? "train" : "val",
                              i % 2 == 0 ? "red" : "blue", i),
                  noisy_picture(100 + i));
  }
  ASSERT_EQ(run(training("start") + Words{"max_steps=0", "seed=3"}).status, 0);
  const auto scores = [](const Exit& exit) {
    return std::pair(exit.number("linear_top1"), exit.number("knn_top1"));
  };
  EXPECT_EQ(scores(probe("run", {"--untrained"})), scores(probe("start")));
  EXPECT_NE(scores(probe("run", {"--untrained"})), scores(probe("run")));
}

TEST_F(Evaluate, ARecipeWithValidationDataIsScoredAtItsEnd) {
  EXPECT_EQ(run(training("scored") + Words{"max_steps=1", "data.val=val"}).number("linear_top1"),
            100);
}

TEST_F(Evaluate, EmbeddingsLineUpWithTheirPaths) {
  const std::vector<double> red = embed("run", "val/red");
  scratch.write("val/green/broken.png", "not a picture");
  const std::vector<double> all = embed("run", "val");
  ASSERT_EQ(all.size(), 15 * kFeatures);
  EXPECT_LT(distance({all.end() - 5 * kFeatures, all.end()}, red), 1e-5);
  EXPECT_THAT(content("out/x.npy").substr(0, kNpyHeader),
              mentions("\x93NUMPY", "'<f4'", "'shape': (15, 32)", " \n"));
  const std::string paths = content("out/x.txt");
  EXPECT_EQ(std::ranges::count(paths, '\n'), 15);
  EXPECT_THAT(paths, testing::StartsWith("val/blue/17.ppm\n"));
  EXPECT_THAT(paths, testing::EndsWith("val/red/21.ppm\n"));
}

TEST_F(Evaluate, EmbeddingSparesAListOfTheSameName) {
  scratch.write("val.txt", "mine");
  EXPECT_EQ(
      run({"passl_embed", "--checkpoint", "run", "--data", "val", "--output", "val.npy"}).status,
      2);
  EXPECT_EQ(content("val.txt"), "mine");
}

TEST_F(Evaluate, WhatIsLeftOutIsCountedAndMayBeOnlyASmallShare) {
  scratch.write("val/red/photo.HEIC", "");
  for (int i = 0; i < 3; ++i) scratch.write(fmt::format("val/red/{}.jpg", i), "");
  const Exit few = probe("run");
  EXPECT_EQ(few.number("unreadable_images"), 3);
  EXPECT_EQ(few.number("left_out_files"), 1);
  EXPECT_THAT(few.err, mentions("1 .heic", "val/red/2.jpg"));
  scratch.write("val/blue/one_more.jpg", "");
  EXPECT_EQ(probe("run").status, 2);
  scratch.write("val/stray.jpg", "");
  EXPECT_THAT(probe("run").err, mentions("stray.jpg is in no class folder"));
}

TEST_F(Evaluate, PreprocessingTravelsWithTheBackbone) {
  ASSERT_EQ(run(training("odd") + Words{"max_steps=0", "data.mean=[0.2, 0.4, 0.6]",
                                        "data.preprocess=[center_crop]", "data.image_size=10"})
                .status,
            0);
  std::filesystem::rename(scratch / "odd/backbone.safetensors", scratch / "alone.safetensors");
  // The middle of this picture is exactly that mean, and an untrained ResNet maps zeros to zeros.
  std::string picture = "P6\n12 12\n255\n";
  for (int i = 0; i < 144; ++i) picture += i % 12 == 0 ? "\xFF\xFF\xFF" : "\x33\x66\x99";
  scratch.write("mean/a.ppm", picture);
  EXPECT_LT(distance(embed("alone.safetensors", "mean"), std::vector<double>(kFeatures)), 1e-5);
  EXPECT_GT(distance(embed("run", "mean"), std::vector<double>(kFeatures)), 0.01);
}

class Torchvision : public testing::Test {
 protected:
  void SetUp() override {
    if (std::getenv("PASSL_TORCH_PYTHON") == nullptr || std::getenv("PASSL_PHOTOS") == nullptr) {
      GTEST_SKIP()
          << "set PASSL_TORCH_PYTHON to a Python with torchvision, timm and safetensors, and "
             "PASSL_PHOTOS to a folder of photographs";
    }
  }

  static int run(const std::string& module) {
    const std::string command = "PYTHONPATH='" PASSL_SOURCE_DIR
                                "/tools' \"$PASSL_TORCH_PYTHON\" -B -m " +
                                module + " --bin '" PASSL_BIN_DIR "' --images \"$PASSL_PHOTOS\"";
    // NOLINTNEXTLINE(bugprone-command-processor)
    return std::system(command.c_str());
  }
};

TEST_F(Torchvision, LoadsTheBackboneStrictlyAndGivesTheSameFeatures) {
  EXPECT_EQ(run("oracle.check_export"), 0);
}

TEST_F(Torchvision, TimmsWeightsImportAndGiveItsFeatures) {
  EXPECT_EQ(run("oracle.check_import"), 0);
}

TEST_F(Evaluate, ValidationChangesNoWeightOrStatistic) {
  ASSERT_EQ(run(training("plain") + Words{"max_steps=6"}).status, 0);
  ASSERT_EQ(
      run(training("scored") + Words{"max_steps=6", "data.val=val", "validate_every=0.5"}).status,
      0);
  expect_same_run("plain", "scored");
}

TEST(InferenceBatch, ShrinksAsTheBackbonesActivationsGrow) {
  DeviceChoice gpu;
  gpu.gpus.emplace_back();
  EXPECT_EQ(batch_size_for(make_resnet({.stem = ResNetStem::small}, {.height = 32}), gpu), 512);
  EXPECT_EQ(batch_size_for(make_resnet({.stem = ResNetStem::small}, {.height = 64}), gpu), 128);
  EXPECT_EQ(batch_size_for(make_resnet({}, {.height = 224}), gpu), 128);
  EXPECT_EQ(batch_size_for(make_resnet({}, {.height = 1024}), gpu), 16);
}

}  // namespace
}  // namespace passl::test
