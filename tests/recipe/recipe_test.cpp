#include "core/graph/groups.h"
#include "core/support/files.h"
#include "models/backbones/resnet.h"
#include "recipe/bundled.h"
#include "recipe/migration.h"
#include "recipe/resuming.h"
#include "recipe/yaml.h"
#include "tests/support/files.h"
#include "tests/support/recipes.h"

namespace passl::test {
namespace {

std::string value(const Recipe& recipe, const std::string& path) {
  const Setting* setting = recipe.resolved.find(path);
  return setting != nullptr ? to_string(*setting) : "(absent)";
}

Recipe from_text(const std::string& text, const std::vector<std::string>& overrides = {}) {
  const Scratch scratch;
  return recipe_of(load_recipe(scratch.write("mine.yaml", text)), overrides, {1000, 32});
}

TEST(Recipe, EveryBundledOneResolvesAndThenRepeatsItself) {
  for (const BundledFile& file : bundled_files()) {
    if (file.name.starts_with("defaults/") || file.name.starts_with("presets/")) continue;
    const Recipe recipe =
        recipe_of(load_recipe(std::string(file.name)),
                  {"data=synthetic", "optimizer.weight_decay=1e-6"}, {1'281'167, 375});
    const std::string saved = to_yaml(recipe.resolved);
    // The saved recipe must leave nothing for other data or another processor to decide.
    const Recipe again = recipe_of(parse_yaml(saved, "saved"), {}, {100'000, 50, true, 8});
    EXPECT_EQ(to_yaml(again.resolved), saved) << file.name;
    EXPECT_THAT(saved, mentions("weight_decay: 1.0e-06", "device: auto", "threads: auto"));
  }
}

TEST(Recipe, AnUnsetBatchFitsTheData) {
  for (const auto& [images, batch] : {std::pair{5, "5"}, {20, "8"}, {144, "32"}, {256, "256"}})
    EXPECT_EQ(value(moco_with({}, {images, 32}), "batch_size"), batch);
}

TEST(Recipe, TheRateThatIsSetLastCounts) {
  const Scratch scratch;
  const auto rate = [](const std::string& file, const std::vector<std::string>& overrides) {
    return value(recipe_of(load_recipe(file), overrides, {1000, 32}), "optimizer.lr");
  };
  EXPECT_EQ(rate("quickstart.yaml", {"optimizer.base_lr=3"}), "0.75");
  const std::string own =
      scratch.write("own.yaml", "base: quickstart.yaml\noptimizer: {base_lr: 2}");
  EXPECT_EQ(rate(own, {}), "0.5");
  EXPECT_EQ(rate(own, {"optimizer.lr=7"}), "7");
  EXPECT_THAT(refusal([&] { rate(own, {"optimizer.lr=7", "optimizer.base_lr=3"}); }),
              mentions("no effect"));
  EXPECT_THAT(refusal([&] {
                rate(scratch.write("both.yaml", "base: moco.yaml\noptimizer: {lr: 1, base_lr: 2}"),
                     {});
              }),
              mentions("both.yaml:2", "no effect"));
}

TEST(Recipe, AutoGivesThePapersValuesOnImageNet) {
  const Recipe recipe = moco_with({"backbone=resnet50"}, {1'281'167, 375});
  const Recipe paper =
      recipe_of(load_recipe("imagenet/moco_v2_r50.yaml"), {"data=synthetic"}, {1'281'167, 375});
  EXPECT_THAT(differences(recipe, parse_yaml(to_yaml(paper.resolved), "")),
              testing::ElementsAre("schedule.warmup_epochs is 10, but was 0"));
  EXPECT_EQ(value(recipe, "data.preprocess.0.size"), "256");
  EXPECT_EQ(value(recipe, "data.augment.3.p"), "0.5");
}

TEST(Recipe, AutoFitsSmallData) {
  const Recipe recipe = moco_with({"batch_size=128", "epochs=10"}, {25'600, 32});
  for (const auto& [key, expected] : {std::pair{"data.image_size", "32"},
                                      {"backbone.stem", "small"},
                                      {"method.queue_size", "2048"},
                                      {"optimizer.lr", "0.015"},
                                      {"method.momentum", "0.99"},
                                      {"bn_group_size", "32"},

                                      {"data.augment.3.p", "0"},
                                      {"precision", "fp32"}}) {
    EXPECT_EQ(value(recipe, key), expected);
    EXPECT_THAT(recipe.decisions, testing::Contains(testing::Field(&Decision::key, key)));
  }
  EXPECT_EQ(value(recipe, "data.preprocess.0.size"), "32");
  EXPECT_EQ(value(moco_with({}, {1000, 32, true}), "precision"), "bf16");
}

TEST(Recipe, AnyBatchMakesAtLeastTwoGroups) {
  for (int batch = 2; batch < 200; ++batch) {
    const Groups groups = moco_with({fmt::format("batch_size={}", batch)}).training.batch;
    EXPECT_GE(groups.count, 2);
    EXPECT_LE(groups.size(0), 32);
    EXPECT_EQ(groups.begin(groups.count), batch);
  }
}

TEST(Recipe, WhatIsOverruledOrUnusedIsAnnounced) {
  const Recipe recipe = moco_with(
      {"method.queue_size=65536", "batch_size=32", "bn_group_size=32", "schedule.gamma=0.5"},
      {200, 32});
  std::vector<std::string> announced;
  for (const Decision& decision : recipe.decisions) {
    if (!decision.automatic) announced.push_back(decision.key + "=" + decision.value);
  }
  EXPECT_THAT(announced, testing::ElementsAre("method.queue_size=32", "bn_group_size=16",
                                              "schedule.gamma=unused"));
  EXPECT_EQ(recipe.training.batch.count, 2);
}

TEST(Recipe, LayersApplyInOrder) {
  const Scratch scratch;
  scratch.write("common/moco.yaml",
                "base: moco.yaml\nepochs: 7\nmax_steps: 3\noptimizer: {lr: 0.5}");
  const std::string path = scratch.write(
      "run.yaml", "base: common/moco.yaml\nmax_steps: null\noptimizer: {momentum: 0.5}\nseed: 1");
  const Recipe recipe =
      recipe_of(load_recipe(path),
                {"seed=2", "method.name=moco_v1", "data.augment.color_jitter.hue=0.25",
                 "data.augment.0.scale=[0.5, 1]"},
                {1000, 32});
  for (const auto& [key, expected] : {std::pair{"epochs", "7"},
                                      {"max_steps", "null"},
                                      {"optimizer.lr", "0.5"},
                                      {"optimizer.momentum", "0.5"},
                                      {"seed", "2"},
                                      {"method.temperature", "0.07"},
                                      {"schedule.name", "step"},
                                      {"data.augment.2.hue", "0.25"},
                                      {"data.augment.0.scale", "[0.5, 1]"}}) {
    EXPECT_EQ(value(recipe, key), expected) << key;
  }
}

TEST(Recipe, AnEmptySectionKeepsItsBase) {
  const Recipe recipe = from_text("base: quickstart.yaml\nbackbone:\n  # width: 32\n");
  EXPECT_EQ(resnet_config(recipe.training.backbone)->width, 16);
}

TEST(Recipe, ValuesAreReadAsPeopleWriteThem) {
  const Recipe recipe = from_text(
      "\xEF\xBB\xBF---\r\ndata: ~/my photos\r\nepochs: 010\r\nseed: 9007199254740993\r\nmax_steps: "
      "1e2\r\n"
      "backbone: {zero_init_residual: Yes}\r\nmethod: {<<: {dim: 5, queue_size: 1_000}, dim: "
      "'64'}\r\n"
      "optimizer: {lr: 3.e-4, weight_decay: 1e-4, momentum: +.5}\r\n");
  EXPECT_EQ(recipe.data.train, expand_home("~/my photos"));
  EXPECT_EQ(recipe.clock.epochs, 10);
  EXPECT_EQ(recipe.seed, 9007199254740993);
  EXPECT_EQ(value(recipe, "max_steps"), "100");
  EXPECT_TRUE(resnet_config(recipe.training.backbone)->zero_init_residual);
  EXPECT_EQ(value(recipe, "method.dim") + " " + value(recipe, "method.queue_size"), "64 1000");
  EXPECT_EQ(recipe.training.optimizer.rate, 3e-4);
  EXPECT_EQ(recipe.training.optimizer.weight_decay, 1e-4);
  EXPECT_EQ(recipe.training.optimizer.momentum, 0.5);
}

TEST(Recipe, MistakesInAFileNameTheLineAndTheRemedy) {
  for (const auto& [line, hint] : std::vector<std::pair<std::string, std::string>>{
           {"epoch: 3", "nearest known key is 'epochs'"},
           {"max_stpes: null", "'max_steps'"},
           {"lr: 0.1", "'optimizer.lr'"},
           {"optimizer.lr: 0.1", "'optimizer.lr'"},
           {"method: {temprature: 1}", "'method.temperature'"},
           {"data: {augment: [center_crop, {name: grayscale, prob: 1}]}", "data.augment.1.prob"},
           {"data: {augment: [center_crop, blur]}", "gaussian_blur"},
           {"data: {augment: [center_crop, normalize]}", "data.mean"},
           {"data: {augment: [center_crop, resize]}", "data.image_size"},
           {"data: {augment: [center_crop, {grayscale: {p: 1}}]}", "{name: grayscale"},
           {"data: {preprocess: [{name: resize, size: 16}, center_crop]}", "in black"},
           {"data: {channels: 3, mean: [0.5, 0.5]}", "list of 3"},
           {"data: {mean: [124, 116, 104]}", "at most 1"},
           {"optimizer: {lr: 1.0/255.0}", "must be a number"},
           {"optimizer: {lr: .nan}", "must be a number"},
           {"method: {temperature: 0}", "above 0"},
           {"method: simcl", "moco_v1, moco_v2, simclr"},
           {"epochs: 2.5", "whole number"},
           {"epochs: auto", "must be a number"},
           {"batch_size: 1001", "only 1000 images"},
           {"schedule: {warmup_epochs: 201}", "at most epochs"},
           {"device: cuda", "no CUDA"},
           {"parallel: 2", "must hold keys"},
           {"base: other.yaml", "already set at"},
           {"seed: &a [*a]", "aliases"},
           {"seed: 1: 2", "not valid YAML"},
       }) {
    const std::string text = "base: moco.yaml\n" + line;
    EXPECT_THAT(refusal([&] { from_text(text); }), mentions("mine.yaml:2", hint));
  }
}

TEST(Recipe, OtherMistakesAreRefusedByName) {
  EXPECT_THAT(refusal([] { moco_with({"epochs"}); }), mentions("-o epochs", "key=value"));
  EXPECT_THAT(refusal([] { moco_with({"optimiser.lr=1"}); }),
              mentions("-o optimiser.lr=1", "'optimizer'"));
  EXPECT_THAT(refusal([] { moco_with({"epochs.x=1"}); }), mentions("single value"));
  EXPECT_THAT(refusal([] { moco_with({"data.augment.9.p=1"}); }),
              mentions("no item '9'", "grayscale"));
  EXPECT_THAT(refusal([] { moco_with({"data.std.1=0.5"}); }),
              mentions("-o data.std.1", "as a whole"));
  EXPECT_THAT(refusal([] { moco_with({"output_dir="}); }), mentions("-o output_dir=", "key=value"));
  EXPECT_THAT(refusal([] { moco_with({"batch_size=2", "data.image_size=8"}); }),
              mentions("bn_group_size", "single value"));
  EXPECT_THAT(refusal([] { load_recipe("mocco.yaml"); }), mentions("mocco.yaml", "moco.yaml"));
  EXPECT_THAT(refusal([] { from_text(""); }), mentions("mine.yaml", "keys and values"));
  EXPECT_THAT(refusal([] { from_text("epochs: 1"); }), mentions("--data"));
  const Scratch scratch;
  scratch.write("a.yaml", "base: b.yaml");
  EXPECT_THAT(refusal([&] { load_recipe(scratch.write("b.yaml", "base: a.yaml")); }),
              mentions("circle"));
}

TEST(Continuation, KeepsWhatAutoChoseOnAnotherMachine) {
  const Setting given = complete(load_recipe("moco.yaml"), {});
  const Setting saved = parse_yaml(to_yaml(read_recipe(given, {1000, 32, true}).resolved), "saved");
  const Recipe here = read_recipe(given, {1000, 32, false});
  EXPECT_THAT(differences(here, saved), testing::ElementsAre("precision is fp32, but was bf16"));
  const Recipe continued = read_recipe(with_saved_choices(given, here, saved), {1000, 32, false});
  EXPECT_THAT(differences(continued, saved), testing::IsEmpty());
  EXPECT_EQ(continued.training.precision, Precision::bf16);
}

TEST(Continuation, OnlyTheLayoutKeysMayChange) {
  for (const char* val : {"data.val=null", "data.val=synthetic"}) {
    EXPECT_THAT(
        moco_with({val}).layout_keys,
        testing::UnorderedElementsAre(
            "checkpoint_every", "cuda", "data.cache", "data.cache_gb", "data.color_on_device",
            "data.max_unreadable", "data.threads", "data.val", "device", "keep_checkpoints",
            "log_every", "max_steps", "memory_limit_gb", "micro_batch_size", "output_dir",
            "parallel", "recompute", "report", "validate_every"));
  }
}

TEST(Migration, KeepsTheDefaultsOfTheFirstRelease) {
  const Recipe old =
      recipe_of(migrate(parse_yaml("data: {train: synthetic}", "old")), {}, {1000, 32});
  EXPECT_EQ(value(old, "data.reader_version"), "1");
  EXPECT_EQ(value(old, "schedule.warmup_epochs"), "0");
  const Setting current = moco_with({}).resolved;
  EXPECT_EQ(to_yaml(migrate(current)), to_yaml(current));
}

TEST(Continuation, AllowsAnotherLayoutButNoOtherRecipe) {
  const Setting saved = parse_yaml(to_yaml(moco_with({}).resolved), "saved");
  const auto changes = [&](const std::vector<std::string>& overrides) {
    return differences(moco_with(overrides), saved);
  };
  EXPECT_THAT(changes({"data.threads=5", "device=cpu", "max_steps=9", "log_every=1", "data=moved",
                       "optimizer.lr=3e-2"}),
              testing::IsEmpty());
  EXPECT_THAT(changes({"seed=1", "data.augment.grayscale.p=1"}),
              testing::ElementsAre("data.augment.2.p is 1, but was 0.2", "seed is 1, but was 0"));
}

}  // namespace
}  // namespace passl::test
