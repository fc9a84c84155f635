// PASSL's ViT recipes in both dialects, the weights that they start from, and PASSL's own files.

#include <cmath>
#include <numbers>
#include <regex>

#include "tests/recipe/passl_test.h"
#include "weights/export/pickles.h"
#include "weights/import/weight_file.h"

namespace passl::test {
namespace {

constexpr const char* kMocoV3Task = R"(
Global: {epochs: 10}
Model: {name: mocov3_vit_base_pretrain}
Optimizer: {name: AdamW, lr: 0.001, weight_decay: 0.2}
DataLoader:
  Train:
    sampler: {batch_size: 1}
    dataset:
      name: ImageFolder
      transform:
        - TwoViewsTransform:
            base_transform1: &view [{RandomResizedCrop: {size: 32}}, {NormalizeImage: }]
            base_transform2: *view
)";

constexpr const char* kDeitTask = R"yaml(
Global: {epochs: 10}
Model: {name: DeiT_base_patch16_224, drop_path_rate: 0.2, class_num: 3}
LRScheduler: {name: TimmCosine, learning_rate: 1e-3, decay_unit: epoch}
Optimizer:
  name: AdamW
  betas: (0.8, 0.9)
  no_weight_decay_name: [pos_embed, norm, bias]
DataLoader:
  Train:
    sampler: {name: RepeatedAugSampler, batch_size: 1}
    dataset:
      name: ImageFolder
      transform:
        - RandomResizedCrop: {size: 32}
        - TimmAutoAugment: {config_str: rand-n3-m7-inc1}
        - NormalizeImage: {mean: 0.5, std: 0.25, order: ''}
        - RandomErasing: {EPSILON: 0.3, sh: 1.0/4.0, r1: 0.5, mode: pixel}
      batch_transform:
        - TransformOpSampler:
            Mixup: {alpha: 0.7, prob: 0.5, epsilon: 0.25}
            Cutmix: {prob: 0.5, epsilon: 0.25}
)yaml";

constexpr const char* kMaeCommon = R"(
epochs: 10
dataloader:
  train:
    sampler: {batch_size: 1}
    dataset:
      name: ImageNet
      transforms: [{name: ToRGB}, {name: RandomResizedCrop, size: 32}, {name: NormalizeImage}]
lr_scheduler:
  name: LinearWarmup
  learning_rate: {name: CosineAnnealingDecay, learning_rate: 0.002, T_max: 8}
  warmup_steps: 2
  start_lr: 0
  end_lr: 0.5
optimizer: {name: AdamW, beta2: 0.9}
)";

constexpr const char* kMaePretraining = R"(model:
  name: MAE_PRETRAIN
  architecture:
    {name: MAE, patch_size: 8, embed_dim: 16, depth: 2, num_heads: 2, decoder_embed_dim: 8,
     decoder_depth: 1, decoder_num_heads: 2})";

constexpr const char* kMaeFineTuning = R"(model:
  name: MAE_FINETUNE
  architecture: {name: MAE_ViT, patch_size: 8, embed_dim: 16, depth: 2, num_heads: 2}
  head: {name: VisionTransformerClsHead, num_classes: 3, in_channels: 16})";

class PasslViTRecipe : public PasslTest {
 protected:
  PasslViTRecipe() { file = scratch.write("deit.yaml", kDeitTask); }

  Recipe on_noise(const Words& overrides = {}, const std::string& path = "") const {
    return read(overrides + Words{"data=synthetic"}, path);
  }

  /// Takes two steps, and returns their losses. Words after the flags continue the -o list.
  std::vector<double> losses(const std::string& recipe, const std::string& output,
                             const Words& flags, const Words& overrides = {}) const {
    const Exit exit =
        run(Words{"passl_train", "-c", recipe, "--data", "train", "--output", output} + flags +
            Words{"-o", "max_steps=2", "log_every=1"} + overrides);
    EXPECT_EQ(exit.status, 0) << exit.err;
    return exit.status == 0 ? metric(output, "loss") : std::vector<double>{};
  }

  /// Saves a run's student as Paddle would, with each of our prefixes replaced by PASSL's.
  void save_as_paddle(const std::string& output, const std::string& name,
                      const std::map<std::string, std::string>& prefixes) const {
    const WeightFile state(scratch / (output + "/last.safetensors"));
    std::vector<TensorToWrite> tensors;
    for (const WeightFile::Entry& entry : state.entries) {
      const auto prefix = prefixes.find(entry.name.substr(0, entry.name.find('.') + 1));
      if (prefix == prefixes.end()) continue;
      Shape shape = entry.shape;
      const Values ours = entry.values();
      Values values = ours;
      if (shape.size() == 2) {
        for (int64_t i = 0; i < std::ssize(ours); ++i)
          values[i % shape[1] * shape[0] + i / shape[1]] = ours[i];
        std::swap(shape[0], shape[1]);
      }
      tensors.push_back({replace_first(entry.name, prefix->first, prefix->second),
                         {DType::f32, shape},
                         [values] { return encode(values, DType::f32); }});
    }
    PickleWriter writer(scratch / name);
    writer.arrays(tensors, [](std::string key) {
      return replace_first(replace_first(std::move(key), "running_mean", "_mean"), "running_var",
                           "_variance");
    });
    writer.commit();
  }

  std::string moco = scratch.write("moco.yaml", kMocoV3Task);
  std::string mae = scratch.write("mae.yaml", std::string(kMaePretraining) + kMaeCommon);
  std::string mae_tuning = scratch.write("tune.yaml", std::string(kMaeFineTuning) + kMaeCommon);
  Words narrow{"backbone={width: 16, depth: 2, heads: 2}"};
};

TEST_F(PasslViTRecipe, MocoV3GetsThePapersTeacherAndPasslsDecay) {
  expect_values(on_noise({}, moco), {{"method.momentum", "0.99"},
                                     {"method.temperature", "0.2"},
                                     {"method.predictor_ending", "norm_without_affine"},
                                     {"backbone.name", "vit_base"},
                                     {"backbone.patch_size", "16"},
                                     {"backbone.position_table", "moco_v3"},
                                     {"backbone.init", "split_xavier"},
                                     {"backbone.frozen_patches", "true"},
                                     {"optimizer.exempt", "[]"},
                                     {"optimizer.weight_decay", "0.2"},
                                     {"schedule.name", "constant"}});
  EXPECT_THAT(departures({}, moco), mentions("99% of the student"));
  EXPECT_EQ(assemble({}, moco).recipe.find("bn_group_size"), nullptr);
}

TEST_F(PasslViTRecipe, DeitGetsItsAugmentationAndExemptions) {
  expect_values(on_noise(),
                {{"backbone.heads", "12"},
                 {"backbone.drop_path", "0.2"},
                 {"method.mixup", "0.7"},
                 {"method.cutmix", "0.2"},
                 {"method.label_smoothing", "0.25"},
                 {"data.augment.1.count", "3"},
                 {"data.augment.1.magnitude", "7"},
                 {"data.augment.1.magnitude_std", "0"},
                 {"data.augment.1.interpolation", "bicubic"},
                 {"data.augment.2",
                  "{name: erasing, p: 0.3, scale: [0.02, 0.25], ratio: [0.5, 2], value: [0.5, 0.5, "
                  "0.5], noise: [0.25, 0.25, 0.25], view: null}"},
                 {"optimizer.momentum", "0.8"},
                 {"optimizer.weight_decay", "0"},
                 {"optimizer.exempt", "[backbone.*pos_embed*, backbone.*norm*, biases]"}});
  expect_values(on_noise({"Optimizer.layer_decay=0.5", "backbone.depth=2"}),
                {{"optimizer.groups.0.lr_scale", "0.25"},
                 {"optimizer.groups.1.match", "[backbone.blocks.1.*]"},
                 {"optimizer.groups.1.lr_scale", "0.5"},
                 {"optimizer.groups.2.lr_scale", "1"},
                 {"optimizer.groups.3.lr_scale", "0.125"}});
  const std::string dataset = "DataLoader.Train.dataset.";
  expect_refusals({{"Model.drop_rate=0.1", "no dropout"},
                   {dataset + "transform.1.TimmAutoAugment.config_str=augmix-m5", "RandAugment"},
                   {dataset + "batch_transform.0.TransformOpSampler.Mixup.prob=0.2", "even odds"}});
}

TEST_F(PasslViTRecipe, MaesWarmUpEndsWhereItsCosineBegins) {
  const Recipe recipe = on_noise({}, mae);
  expect_values(recipe, {{"method.name", "mae"},
                         {"method.normalize_targets", "false"},
                         {"method.decoder_width", "8"},
                         {"backbone.position_table", "mae"},
                         {"optimizer.beta2", "0.9"},
                         {"optimizer.weight_decay", "0.01"},
                         {"optimizer.exempt", "[]"}});
  const int64_t epoch = recipe.clock.steps_per_epoch;
  EXPECT_DOUBLE_EQ(recipe.training.rate(epoch), 0.001);
  EXPECT_NEAR(recipe.training.rate(4 * epoch), 0.001 * (1 + std::cos(std::numbers::pi / 4)), 1e-12);
  EXPECT_THAT(departures({}, mae), mentions("rises to 0.5", "the paper's for a batch of 8"));
  expect_values(on_noise({"optimizer.layer_decay=0.5"}, mae_tuning),
                {{"backbone.pool", "mean"},
                 {"backbone.fc_norm", "true"},
                 {"backbone.drop_path", "0"},
                 {"optimizer.exempt", "[biases, norms]"}});
}

TEST_F(PasslViTRecipe, MocoV3sWeightsStartTheSameRunsInPaddlesFormAsInOurs) {
  const Words heads{"method={hidden_dim: 12, dim: 6, predictor_dim: 12}"};
  ASSERT_EQ(losses(moco, "first", {}, narrow + heads).size(), 2);
  save_as_paddle("first", "v3.pdparams",
                 {{"backbone.", "base_encoder."},
                  {"projector.", "base_encoder.head."},
                  {"predictor.", "predictor."}});

  const Values tuned = losses(file, "ours", {"--pretrained", "first"}, narrow);
  EXPECT_EQ(losses(file, "theirs", {}, narrow + Words{"Global.pretrained_model=v3"}), tuned);
  EXPECT_NE(losses(file, "random", {}, narrow), tuned);

  // With a rate of 0, the student stays as it was loaded.
  losses(moco, "loaded", {"--load", "v3.pdparams"}, narrow + heads + Words{"optimizer.lr=0"});
  const SafetensorsFile before(scratch / "first/last.safetensors");
  const SafetensorsFile after(scratch / "loaded/last.safetensors");
  for (const char* name : {"backbone.blocks.1.attn.proj.weight", "projector.6.weight",
                           "predictor.0.weight", "predictor.1.bias"})
    EXPECT_EQ(values_of(after, name), values_of(before, name)) << name;

  expect_refusal({"passl_train", "-c", file, "--data", "train", "--pretrained", "v3.pdparams"},
                 "how many heads", "backbone.name, width and heads");
}

TEST_F(PasslViTRecipe, MaeIsFineTunedWithANewNormAfterTheAverage) {
  ASSERT_EQ(losses(mae, "first", {}).size(), 2);
  save_as_paddle("first", "mae.pdparams",
                 {{"backbone.", "backbone."}, {"decoder.", "backbone.decoder_"}});
  const Words still{"optimizer.lr=0"};
  EXPECT_EQ(losses(mae_tuning, "theirs", {"--pretrained", "mae.pdparams"}, still),
            losses(mae_tuning, "ours", {"--pretrained", "first"}, still));
  const SafetensorsFile before(scratch / "first/last.safetensors");
  const SafetensorsFile after(scratch / "theirs/last.safetensors");
  for (const char* name : {"backbone.pos_embed", "backbone.blocks.0.mlp.fc1.weight"})
    EXPECT_EQ(values_of(after, name), values_of(before, name)) << name;
  EXPECT_NE(values_of(before, "backbone.norm.weight"), Values(16, 1));
  EXPECT_EQ(values_of(after, "backbone.fc_norm.weight"), Values(16, 1));
  // A whole model must be loaded as it is.
  expect_refusal({"passl_train", "-c", mae_tuning, "--data", "train", "--load", "first"},
                 "fc_norm");
}

TEST_F(PasslViTRecipe, PasslsOwnFilesPlanUnchangedAndTakeSteps) {
  const char* folder = std::getenv("PASSL_TASKS");
  if (folder == nullptr)
    GTEST_SKIP() << "set PASSL_TASKS to a checkout of PASSL, or a folder with its later recipes";
  const std::regex supported(R"((mae_vit_b|mocov3|(simsiam|swav)_resnet50)_.*\.yaml)");
  int count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!std::regex_match(name, supported)) continue;
    const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
    const Words command{"passl_train", "-c", entry.path(), "--json"};
    const Exit plan = run(command + Words{"--dry-run"});
    EXPECT_EQ(plan.status, 0) << plan.err;

    Words small{"--data",       "train",       "--output",           name + ".run",    "-o",
                "batch_size=8", "max_steps=2", "data.image_size=32", "pretrained=null"};
    small = small + (has("resnet") ? Words{"backbone.width=2"} : narrow);
    if (has("_lp_") || has("_ft_")) small.emplace_back("data.val=val");
    if (has("mae_vit_b_pre")) small.emplace_back("method={decoder_width: 32, decoder_depth: 1}");
    const Exit steps = run(command + small);
    ASSERT_EQ(steps.status, 0) << steps.err;
    EXPECT_EQ(steps.number("steps") - steps.number("skipped_steps"), 2) << name;
    std::filesystem::remove_all(scratch / (name + ".run"));
    ++count;
  }
  EXPECT_GT(count, 0);
  RecordProperty("recipes", count);
}

}  // namespace
}  // namespace passl::test
