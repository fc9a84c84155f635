// From labels to answers: fine-tuning without preparation, passl_predict, and passl_data explore.

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "tests/support/commands.h"
#include "weights/checkpoint.h"

namespace passl::test {
namespace {

class Classify : public CommandTest {
 protected:
  static Words tuning(const std::string& output, const std::string& data = "train") {
    return {"passl_train",  "-c",       "supervised.yaml", "--data",       data,
            "--output",     output,     "--json",          "-o",           "backbone.width=4",
            "batch_size=8", "epochs=8", "log_every=1",     "report=false", "precision=fp32"};
  }

  static Words predicting(const std::string& model, const std::string& output = "labels.csv") {
    return {"passl_predict", "--checkpoint", model, "--data", "val", "--output", output, "--json"};
  }

  int64_t images_trained_by(const std::string& output) const {
    return Checkpoint(scratch / (output + "/last.safetensors")).counter("dataset_size");
  }

  void expect_right_labels(const std::string& model) const {
    std::filesystem::remove(scratch / "labels.csv");
    const Exit done = run(predicting(model));
    ASSERT_EQ(done.status, 0) << done.err;
    EXPECT_THAT(done.out, mentions(R"("calibrated":true)"));
    for (const char* name : {"blue", "green", "red"}) {
      for (int i = 17; i < 22; ++i)
        EXPECT_THAT(content("labels.csv"),
                    mentions(fmt::format("val/{0}/{1}.ppm,{0},0.", name, i)));
    }
  }
};

TEST_F(Classify, ARunWithoutValidationDataHoldsImagesOutAndEndsWithACalibratedClassifier) {
  const Exit done = run(tuning("run"));
  ASSERT_EQ(done.status, 0) << done.err;
  const auto scores = nlohmann::json::parse(done.out).at("classifier");
  EXPECT_EQ(scores.at("images"), 9);
  EXPECT_EQ(images_trained_by("run"), 42);
  EXPECT_EQ(scores.at("classes").at(1).at("name"), "green");
  EXPECT_EQ(scores.at("top1"), done.number("top1"));
  expect_right_labels("run");
  const std::string of_folder = content("labels.csv");
  expect_right_labels("run/classifier.safetensors");
  EXPECT_EQ(content("labels.csv"), of_folder);
  expect_refusal(predicting("run/backbone.safetensors"), "without a classifier", "--save");
}

TEST_F(Classify, AnEarlierCalibrationIsNotUsedForLaterWeights) {
  run(tuning("run") + Words{"max_steps=3"});
  const std::string earlier = content("run/classifier.safetensors");
  run(tuning("run") + Words{"max_steps=6", "--resume"});
  scratch.write("run/classifier.safetensors", earlier);
  const Exit done = run(predicting("run"));
  EXPECT_THAT(done.err, mentions("not calibrated"));
  EXPECT_THAT(done.out, mentions(R"("calibrated":false)"));
}

TEST_F(Classify, BalancedRunsOnAShareOfTheLabelsResumeExactlyAndKeepTheirHoldout) {
  const Words settings{"data.label_share=0.5", "data.balance_classes=true", "max_steps=5"};
  run(tuning("whole") + settings);
  EXPECT_EQ(images_trained_by("whole"), 21);
  run(tuning("parts") + settings + Words{"max_steps=3"});
  EXPECT_EQ(run(tuning("parts") + settings + Words{"data.val=val", "--resume"}).status, 0);
  EXPECT_EQ(metric("parts", "loss"), metric("whole", "loss"));
  run(tuning("plain") + settings + Words{"data.balance_classes=false"});
  EXPECT_NE(metric("plain", "loss"), metric("whole", "loss"));
  run(tuning("all") + Words{"data.val=val", "max_steps=1"});
  EXPECT_EQ(images_trained_by("all"), 51);
}

TEST_F(Classify, AClassOfCopiesIsNotScoredAndTheOthersAre) {
  for (int i = 0; i < 5; ++i) scratch.write(fmt::format("train/same/{}.ppm", i), noisy_picture(77));
  const Exit done = run(tuning("run") + Words{"max_steps=1"});
  EXPECT_EQ(nlohmann::json::parse(done.out).at("classifier").at("images"), 9) << done.err;
}

TEST_F(Classify, WeightsThatHaveSeenTheHoldoutAreWarnedOf) {
  run(tuning("all") + Words{"max_steps=1", "data.holdout=0"});
  EXPECT_THAT(run(tuning("again") + Words{"max_steps=1", "--pretrained", "all"}).err,
              mentions("will be too high"));
}

TEST_F(Classify, AGroupIsHeldOutAsAWhole) {
  std::string list = "file,colour,patient\n";
  for (const char* name : {"blue", "green", "red"}) {
    for (int i = 0; i < 16; ++i)
      list += fmt::format("{}/{:02}.ppm,{},{}{}\n", name, i, name, name, i / 4);
  }
  scratch.write("list.csv", list);
  const Exit done =
      run(tuning("run", "list.csv") + Words{"max_steps=1", "data.group_column=patient", "--root",
                                            "train", "--label-column", "colour"});
  ASSERT_EQ(done.status, 0) << done.err;
  EXPECT_EQ(images_trained_by("run"), 36);
}

TEST_F(Classify, ASavedProbeGivesThePredictionsThatWereScored) {
  run(training("moco") + Words{"max_steps=2"});
  const Words probing{"passl_probe", "--checkpoint", "moco", "--train", "train", "--save"};
  for (const Words& more : {Words{}, Words{"--val", "val"}, Words{"--nproc", "2"}}) {
    const Exit saved = run(probing + Words{"probe.safetensors"} + more);
    ASSERT_EQ(saved.status, 0) << saved.err;
    expect_right_labels("probe.safetensors");
  }
  EXPECT_EQ(embeddings("probe.safetensors", "val"), embeddings("moco", "val"));
  EXPECT_EQ(
      run(training("again") + Words{"max_steps=1", "--pretrained", "probe.safetensors"}).status, 0);
  expect_refusal(probing + Words{"moco/backbone.safetensors"}, "would overwrite");
  expect_refusal(probing + Words{"other.safetensors", "--checkpoint", "again"}, "one model");
  expect_refusal({"passl_export", "--checkpoint", "moco", "--output", "probe.safetensors"},
                 "would overwrite");
  scratch.write("mine.csv", "path,label\n");
  expect_refusal(predicting("probe.safetensors", "mine.csv"), "would overwrite");
  const std::string corrected = "path,label,confidence\nval/red/17.ppm,blue,0.900000\n";
  scratch.write("corrected.csv", corrected);
  expect_refusal(predicting("probe.safetensors", "corrected.csv"), "would overwrite");
  EXPECT_EQ(content("corrected.csv"), corrected);
}

TEST_F(Classify, ExploringKeepsASelectionThatSomeoneHasLabelled) {
  run(training("moco") + Words{"max_steps=0"});
  const Words exploring{"passl_data", "explore", "--checkpoint", "moco",
                        "--data",     "train",   "--output",     "found"};
  ASSERT_EQ(run(exploring + Words{"--select", "3"}).status, 0);
  EXPECT_THAT(content("found/selected.txt"), mentions("train/red/", "train/green/", "train/blue/"));
  EXPECT_EQ(run(exploring).status, 0);
  EXPECT_EQ(run(exploring + Words{"--select", "4"}).status, 0);
  scratch.write("found/selected.txt", "train/red/00.ppm,red\n");
  expect_refusal(exploring + Words{"--select", "4"}, "selected.txt", "changed");
  expect_refusal({"passl_data", "explore", "--data", "train", "--output", "found"}, "--checkpoint");
}

TEST_F(Classify, CheckNamesTheClassesTheSpreadAndTheCopies) {
  scratch.write("train/red/copy.ppm", content("train/blue/03.ppm"));
  scratch.write("train/red/large.ppm", noisy_picture(99, 40));
  EXPECT_THAT(run({"passl_data", "check", "--data", "train"}).out,
              testing::AllOf(testing::ContainsRegex("red +19\n"),
                             testing::ContainsRegex("height +12 +12 +12 +12 +40\n"),
                             mentions("train/blue/03.ppm and ", "train/red/copy.ppm\n",
                                      "1 of 53 images are exact copies")));
}

}  // namespace
}  // namespace passl::test
