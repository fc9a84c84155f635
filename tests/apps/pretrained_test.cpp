// Tests runs that start from trained weights or distil a teacher, and the verdict that ends a run.

#include <filesystem>

#include <nlohmann/json.hpp>

#include "backends/backends.h"
#include "core/support/files.h"
#include "core/support/random.h"
#include "jobs/training/setup/teacher_model.h"
#include "tests/checks/numbers.h"
#include "tests/support/commands.h"
#include "tests/support/recipes.h"
#include "train/trainer.h"

namespace passl::test {
namespace {

class Pretrained : public CommandTest {
 protected:
  /// The teacher has another width, image size and normalisation than the start.
  void SetUp() override {
    ASSERT_EQ(run(training("start") + Words{"max_steps=30"}).status, 0);
    ASSERT_EQ(run(training("teacher") + Words{"max_steps=30", "backbone.width=6", "seed=1",
                                              "data.image_size=16", "data.mean=0.3"})
                  .status,
              0);
  }

  static Words from_start(const std::string& config, const std::string& output) {
    return {"passl_train", "-c",       config, "--data", "train", "--pretrained",
            "start",       "--output", output, "--json", "-o",    "log_every=1"};
  }
  static Words distilling(const std::string& output) {
    return from_start("distill.yaml", output) + Words{"method.teacher=teacher", "epochs=4"};
  }
  nlohmann::json result_of(const Words& command) const {
    const Exit exit = run(command);
    EXPECT_EQ(exit.status, 0) << exit.err;
    return nlohmann::json::parse(exit.out);
  }
  nlohmann::json recipe_from_start(const std::string& config, const Words& more = {}) const {
    return result_of(from_start(config, "unused") + more + Words{"--dry-run"}).at("recipe");
  }

  /// Writes three classes whose colours differ so little that a probe gets some images wrong. With
  /// `shift`, each class takes another's name.
  void write_faint_classes(const std::string& folder, int first_seed, int shift = 0) const {
    for (int i = 0; i < 90; ++i) {
      std::vector<int> color(3, 120);
      for (int c = 0; c < 3; ++c)
        color[c] +=
            (c == i % 3 ? 14 : 0) + static_cast<int>(Random(first_seed + i).at(c).below(20));
      scratch.write(fmt::format("{}/{}/{}.ppm", folder, (i + shift) % 3, i),
                    noisy_picture(first_seed + i, 12, color));
    }
  }
};

TEST_F(Pretrained, ATeacherIsLoadedWhole) {
  const Circumstances circumstances{
      .images = 100, .typical_side = 12, .open_teacher = teacher_opener()};
  const Setting given =
      complete(load_recipe("moco.yaml"),
               {parse_override("method=distill"), parse_override("backbone.width=2"),
                text_override("method.teacher", scratch / "teacher", "")});
  const TrainingSettings settings = read_recipe(given, circumstances).training;
  const auto backend = make_cpu_backend();
  Trainer trainer(settings, *backend);
  const FrozenTeacher& teacher = *settings.method->frozen_teacher();
  teacher.model().load(trainer.store());
  EXPECT_EQ(teacher.image_size(), 16);
  EXPECT_EQ(teacher.model().backbone.input().normalization.mean, Values(3, 0.3));
  const SafetensorsFile saved(scratch / "teacher/backbone.safetensors");
  for (const std::string name :
       {"bn1.running_var", "layer4.1.bn2.bias", "layer2.0.downsample.0.weight"}) {
    EXPECT_EQ(trainer.store().read(*trainer.variables().find("frozen_teacher.backbone." + name)),
              values_of(saved, name));
  }
}

TEST_F(Pretrained, DistillationLearnsAndResumesExactlyFromItsTeachersOwnFiles) {
  result_of(distilling("whole"));
  const Values losses = metric("whole", "loss");
  EXPECT_LT(losses.back(), losses[1]);
  EXPECT_EQ(content("whole/last.safetensors").find("frozen_teacher"), std::string::npos);
  EXPECT_THAT(content("whole/config.yaml"), mentions("teacher_checksum", "crc32:"));

  result_of(distilling("parts") + Words{"max_steps=2"});
  result_of(distilling("parts") + Words{"max_steps=5", "--resume"});
  result_of({"passl_train", "--resume", "parts", "--json", "-o", "max_steps=null"});
  expect_same_run("whole", "parts");
}

TEST_F(Pretrained, ATeacherMayMoveButNotChange) {
  result_of(distilling("run") + Words{"max_steps=2"});
  std::filesystem::rename(scratch / "teacher", scratch / "moved");
  std::filesystem::copy(scratch / "start", scratch / "teacher");
  const Words resume{"passl_train", "--resume", "run", "--json", "-o", "max_steps=3"};
  expect_refusal(resume, "teacher_checksum", "another model");
  expect_refusal(distilling("run") + Words{"--resume"}, "teacher_checksum");
  EXPECT_EQ(result_of(resume + Words{"method.teacher=moved"}).at("steps"), 3);
}

TEST_F(Pretrained, DistillationIsTheSameOnEveryLayout) {
  const Words exact{"precision=fp64", "max_steps=3", "continuation.wait_epochs=0",
                    "bn_group_size=4"};
  result_of(distilling("one") + exact);
  const std::vector<Words> layouts{{"micro_batch_size=4", "--nproc", "2"},
                                   {"parallel.pipeline_stages=2", "--nproc", "2"},
                                   {"parallel.strategy=parameter_server"}};
  for (const Words& layout : layouts) {
    result_of(distilling("other") + exact + layout);
    EXPECT_LT(distance(metric("other", "loss"), metric("one", "loss")), 1e-9) << layout[0];
    std::filesystem::remove_all(scratch / "other");
  }
}

TEST_F(Pretrained, EveryMethodGetsTheCarefulDefaultsUnlessTheUserSaysOtherwise) {
  for (const std::string& method : method_names()) {
    if (method == "mae") continue;  // this start is a ResNet
    const nlohmann::json recipe = recipe_from_start(
        method + ".yaml", method == "distill" ? Words{"method.teacher=teacher"} : Words{});
    EXPECT_EQ(recipe.at("optimizer").at("name"), "adamw") << method;
    EXPECT_EQ(recipe.at("continuation").at("fixed_statistics"), true) << method;
    EXPECT_EQ(recipe.at("batch_size"), 16) << method;
  }
  const nlohmann::json own_rate = recipe_from_start("moco.yaml", {"optimizer.lr=0.03", "epochs=7"});
  EXPECT_EQ(own_rate.at("optimizer").at("name"), "sgd");
  EXPECT_EQ(own_rate.at("epochs"), 7);

  const nlohmann::json plain = recipe_from_start("moco.yaml", {"continuation.enabled=false"});
  EXPECT_EQ(plain.at("optimizer").at("name"), "sgd");
  EXPECT_EQ(plain.at("epochs"), 200);
}

TEST_F(Pretrained, AResumedRunKeepsItsOwnStartWhateverTheCommandNames) {
  const Words length{"epochs=2", "batch_size=16"};
  for (const auto& [began, resumed] : {std::pair{"pretrained=start", "pretrained=null"},
                                       {"pretrained=null", "pretrained=start"}}) {
    const auto train = [&](const std::string& output, const Words& more) {
      result_of(training(output) + length + more);
    };
    train("whole", {began});
    train("parts", {began, "max_steps=2"});
    train("parts", {resumed, "--resume"});
    expect_same_run("whole", "parts");
    for (const char* folder : {"whole", "parts"}) std::filesystem::remove_all(scratch / folder);
  }
}

TEST_F(Pretrained, ALoadedDistillationGoesOnFromItsLoss) {
  result_of(distilling("first") + Words{"epochs=20"});
  result_of(distilling("second") + Words{"max_steps=1", "--load", "first"});
  EXPECT_LT(metric("second", "loss").front(), 1.5 * metric("first", "loss").back());
}

TEST_F(Pretrained, SomeoneElsesBestFileIsLeftAlone) {
  const Words command = from_start("moco.yaml", "run") + Words{"epochs=2", "data.val=val"};
  scratch.write("run/best.safetensors", "mine");
  expect_refusal(command, "would overwrite", "best.safetensors");
  result_of(from_start("moco.yaml", "run") + Words{"epochs=2", "max_steps=1"});
  EXPECT_EQ(result_of(command + Words{"--resume"}).at("best").at("file"),
            "run/backbone.safetensors");
  EXPECT_EQ(content("run/best.safetensors"), "mine");
}

TEST_F(Pretrained, TheBackboneWaitsForTheHeads) {
  const Words waiting{"epochs=10", "continuation.wait_epochs=1"};  // an epoch has three steps
  result_of(from_start("byol.yaml", "run") + waiting + Words{"max_steps=3"});
  EXPECT_EQ(embeddings("run", "val"), embeddings("start", "val"));
  result_of(from_start("byol.yaml", "run") + waiting + Words{"max_steps=4", "--resume"});
  EXPECT_NE(embeddings("run", "val"), embeddings("start", "val"));
}

TEST_F(Pretrained, TheAnchorBeginsAsTheStartAndHoldsTheFeaturesNearIt) {
  const auto drift_with = [&](const std::string& anchor) {
    result_of(from_start("simclr.yaml", anchor) +
              Words{"epochs=8", "continuation.anchor=" + anchor});
    const std::vector<Values> before = embeddings("start", "val");
    const std::vector<Values> after = embeddings(anchor, "val");
    double total = 0;
    for (size_t i = 0; i < before.size(); ++i) total += relative_error(after[i], before[i]);
    return total;
  };
  EXPECT_LT(drift_with("1000"), drift_with("0") / 2);
  EXPECT_EQ(metric("1000", "loss").front(), metric("0", "loss").front());
}

TEST_F(Pretrained, ASweepsTrialIsTheSameRun) {
  scratch.write("sweep.yaml",
                "base: moco.yaml\nset: {data.train: train, pretrained: start, epochs: 2}\ngrid: "
                "{seed: [0, 1]}\n");
  result_of({"passl_sweep", "--config", "sweep.yaml", "--output", "sweep", "--json"});
  const std::string trial = content("sweep/best/config.yaml");
  EXPECT_THAT(trial, mentions("name: adamw", "batch_size: 16", "fixed_statistics: true"));
}

TEST_F(Pretrained, TheVerdictIsThatOfAProbeOnTheSameImages) {
  write_faint_classes("fitted", 1000);
  write_faint_classes("scored", 2000);
  Words command = distilling("run") + Words{"data.val=scored", "continuation.lr_scale=5"};
  *std::ranges::find(command, "train") = "fitted";
  const Exit done = run(command);
  ASSERT_EQ(done.status, 0) << done.err;
  const auto result = nlohmann::json::parse(done.out);
  for (const auto& [other, key] :
       {std::pair{"start", "versus_start"}, {"teacher", "versus_teacher"}}) {
    const auto probed = result_of({"passl_probe", "--checkpoint", other, "run", "--train", "fitted",
                                   "--val", "scored", "--json"});
    EXPECT_EQ(result.at(key), probed.at("checkpoints").at(1).at("versus_first")) << key;
  }
  const auto best = result_of({"passl_probe", "--checkpoint", result.at("best").at("file"),
                               "--train", "fitted", "--val", "scored", "--json"});
  EXPECT_EQ(result.at("best").at("linear_top1"), best.at("linear_top1"));
  EXPECT_THAT(done.err, mentions("versus teacher", "Use run/"));
  const std::string page = content("run/report.html");
  EXPECT_LT(page.find("versus teacher"), page.find("images/s"));
}

TEST_F(Pretrained, TheScoredImagesHaveNoSayInWhichBackboneIsBest) {
  write_faint_classes("fitted", 1000);
  std::vector<std::vector<Values>> kept;
  for (const int shift : {0, 1}) {
    const std::string name = fmt::format("shifted{}", shift);
    write_faint_classes(name + "-val", 2000, shift);
    Words command = from_start("moco.yaml", name) +
                    Words{"epochs=6", "continuation.lr_scale=5", "data.val=" + name + "-val"};
    *std::ranges::find(command, "train") = "fitted";
    result_of(command);
    kept.push_back(embeddings(name + "/best.safetensors", "val"));
  }
  EXPECT_EQ(kept[0], kept[1]);
}

TEST_F(Pretrained, ARunThatRuinsItsBackboneSaysSoAndKeepsTheStart) {
  const Words ruinous{"data.val=val", "epochs=2", "continuation.enabled=false",
                      "schedule.warmup_epochs=0",
                      "optimizer={lr: 1, weight_decay: 1, momentum: 0, clip_grad_norm: 1e-30}"};
  for (const std::string method : {"moco", "supervised"}) {
    // The choice must survive a resume.
    result_of(from_start(method + ".yaml", method) + ruinous + Words{"max_steps=1"});
    const auto result =
        result_of(from_start(method + ".yaml", method) + ruinous + Words{"--resume"});
    EXPECT_EQ(result.at("versus_start").at("verdict"), "worse") << method;
    EXPECT_EQ(result.at("best").at("step"), 0) << method;
    EXPECT_EQ(embeddings(method + "/best.safetensors", "val"), embeddings("start", "val"));
    EXPECT_THAT(content(method + "/report.html"), mentions("which is the start"));
  }
  const auto unvalidated =
      result_of(from_start("moco.yaml", "blind") + ruinous + Words{"validate_every=0"});
  EXPECT_EQ(unvalidated.at("best").at("file"), "blind/start.safetensors");
}

TEST_F(Pretrained, TheInspectionPresetShowsEvaluationTheWholeFrame) {
  const nlohmann::json data =
      recipe_from_start("moco.yaml", {"data.augment=inspection"}).at("data");
  EXPECT_EQ(data.at("preprocess").at(0).at("name"), "stretch");
  EXPECT_EQ(data.at("preprocess").at(0).at("size"), data.at("image_size"));
}

}  // namespace
}  // namespace passl::test
