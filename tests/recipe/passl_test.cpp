// Recipes in the form of PaddlePaddle's PASSL.

#include "tests/recipe/passl_test.h"

#include <cmath>
#include <numbers>

namespace passl::test {
namespace {

constexpr const char* kRecipe = R"(epochs: 10
output_dir: out
model:
  name: MoCo
  K: 32
  backbone: {name: ResNet, depth: 18}
  neck: {name: NonLinearNeckV1, in_channels: 512, hid_channels: 24, out_channels: 16}
  head: {name: ContrastiveHead, temperature: 0.5}
dataloader:
  train:
    loader: {num_workers: 3}
    sampler: {batch_size: 4}
    dataset:
      name: ImageNet
      dataroot: nowhere
      transforms: [{name: RandomResizedCrop, size: 40}]
      view_trans1:
        - {name: RandomApply, p: 0.5, transforms: [{name: RandomGrayscale, p: 0.5}]}
        - &flip {name: RandomHorizontalFlip}
        - &scale {name: NormalizeImage, scale: 1.0/510.0, mean: [0.1, 0.2, 0.3], std: 0.25}
      view_trans2: [{name: Solarization}, *flip, *scale]
lr_scheduler: {name: CosineWarmup, learning_rate: 2, T_max: 500, warmup_steps: 100, start_lr: 0.5, eta_min: 1e-6}
optimizer: {name: LarsMomentumOptimizer, lars_weight_decay: 1e-6, exclude_from_weight_decay: [.b_0, offset]}
)";

class PasslRecipe : public PasslTest {
 protected:
  PasslRecipe() { file = scratch.write("mine.yaml", kRecipe); }
};

TEST_F(PasslRecipe, BecomesOurs) {
  const Recipe recipe = read();
  expect_values(recipe, {{"method.name", "moco_v2"},
                         {"method.key_norm", "running"},
                         {"method.hidden_dim", "24"},
                         {"method.head_init", "he"},
                         {"method.momentum", "0.999"},
                         {"data.mean", "[0.2, 0.4, 0.6]"},
                         {"data.std", "[0.5, 0.5, 0.5]"},
                         {"backbone.stem", "imagenet"},
                         {"data.augment.1", "{name: grayscale, p: 0.25, view: 0}"},
                         {"data.augment.2.view", "1"},
                         {"data.augment.3.view", "null"},
                         {"optimizer.name", "original_lars"},
                         {"optimizer.weight_decay", "1e-06"},
                         {"optimizer.exempt", "[biases]"},
                         {"precision", "fp32"},
                         {"output_dir", "out/mine"},
                         {"batch_size", "32"},
                         {"bn_group_size", "4"}});
  // PASSL's 500 iterations are 1,000 steps here.
  const Schedule& rate = recipe.training.rate;
  EXPECT_DOUBLE_EQ(rate(0), 0.5);
  EXPECT_DOUBLE_EQ(rate(100), 1.25);
  EXPECT_NEAR(rate(400), 1e-6 + (2 - 1e-6) * (1 + std::cos(std::numbers::pi / 4)) / 2, 1e-12);
  EXPECT_THAT(assemble({}).departures,
              testing::IsSupersetOf({testing::HasSubstr("'offset'"),
                                     testing::HasSubstr("dataloader.train.loader has no effect")}));
}

TEST_F(PasslRecipe, TheBatchNeverDependsOnTheLiveRanks) {
  EXPECT_EQ(value(read({"accumulate_grad_steps=3"}), "batch_size"), "96");
  EXPECT_EQ(value(read({"accumulate_grad_steps=3", "passl_ranks=2"}), "batch_size"), "24");
  EXPECT_EQ(
      value(read({"global_batch_size=64", "hybrid={dp_degree: 2, pp_degree: 2}"}), "batch_size"),
      "64");
  EXPECT_EQ(value(read({"hybrid={dp_degree: 3, pp_degree: 2}"}), "parallel.pipeline_stages"), "2");
  EXPECT_EQ(value(read({"hybrid.mp_degree=2"}), "parallel.tensor_ranks"), "2");
  EXPECT_EQ(value(read({"hybrid={dp_degree: 3, pp_degree: 2}"}), "parallel.pipeline_replicas"),
            "3");
  EXPECT_THAT(refusal([&] { read({"global_batch_size=63"}); }), mentions("passl_ranks"));
}

TEST_F(PasslRecipe, MixedPrecisionIsWhateverTheDeviceDoesFast) {
  EXPECT_EQ(assemble({"use_amp=True"}).recipe.find("precision")->value, "auto");
  EXPECT_EQ(assemble({}).recipe.find("precision")->value, "fp32");
}

TEST_F(PasslRecipe, TakesOverridesInBothForms) {
  expect_values(
      read({"use_amp=True", "AMP={level: O2}", "sharding={sharding_stage: 2, offload: False}",
            "dataloader.train.dataset.transforms.0.scale=(1/2, 1)", "optimizer.lars_coeff=0.5",
            "optimizer.lr=3", "batch_size=20", "method.queue_size=64",
            "model.head.temperature=None", "recompute=blocks", "keep_checkpoints=1",
            "report=False"}),
      {{"recompute", "blocks"},
       {"keep_checkpoints", "1"},
       {"report", "false"},
       {"parallel.shard_optimizer", "true"},
       {"data.augment.0.scale", "[0.5, 1]"},
       {"optimizer.trust_coefficient", "0.5"},
       {"optimizer.lr", "3"},
       {"batch_size", "20"},
       {"method.queue_size", "64"},
       {"method.temperature", "0.1"}});
  const std::string child =
      scratch.write("child.yaml", "base: mine.yaml\nbatch_size: 12\nmodel: {K: 50}");
  expect_values(read({}, child), {{"batch_size", "12"}, {"method.queue_size", "50"}});
}

TEST_F(PasslRecipe, ItsRateSuitsOnlyItsOptimiserAndBatch) {
  EXPECT_EQ(value(read({"optimizer=adamw", "batch_size=256"}), "optimizer.lr"), "0.0005");
  EXPECT_EQ(value(read({"optimizer.base_lr=8"}), "optimizer.lr"), "1");
  const auto warns = testing::Contains(testing::HasSubstr("seems meant for a batch of about 32,"));
  EXPECT_THAT(assemble({"total_images=1600", "epochs=2"}).departures, testing::Not(warns));
  EXPECT_THAT(assemble({"total_images=1600", "epochs=2", "passl_ranks=1"}).departures, warns);
}

TEST_F(PasslRecipe, IgnoresNothing) {
  expect_refusals({{"model.name=BEiTWrapper", "'BEiTWrapper'"},
                   {"model.backbone.name=SwinTransformer", "'SwinTransformer'"},
                   {"model.neck.hid_chanels=3", "'model.neck.hid_channels'"},
                   {"dataloader.train.dataset.view_trans2.0.name=AutoAugment", "'AutoAugment'"},
                   {"lr_scheduler.decay=3", "lr_scheduler.decay"},
                   {"hybrid.mp_degree=0", "mp_degree"},
                   {"use_ema=True", "use_ema"},
                   {"dataloader.train.dataset.view_trans2.2.std=1", "normalised alike"},
                   {"sharding.sharding_stage=3", "sharding_stage"}});
}

TEST_F(PasslRecipe, PlansWithoutItsDataTrainsWithOtherAndResumes) {
  const Exit plan = run({"passl_train", "-c", "mine.yaml", "--dry-run"});
  EXPECT_EQ(plan.status, 0) << plan.err;
  EXPECT_THAT(plan.err, mentions("there is no nowhere"));
  EXPECT_EQ(run({"passl_train", "-c", "mine.yaml"}).status, 2);
  EXPECT_EQ(run({"passl_train", "-c", "mine.yaml", "--dry-run", "--data", "missing"}).status, 2);

  const Words command{"passl_train",     "-c",       "mine.yaml", "--data", "train",
                      "--no-cuda",       "--resume", "--json",    "-o",     "passl_ranks=2",
                      "backbone.width=2"};
  const Exit first = run(command + Words{"max_steps=2"});
  ASSERT_EQ(first.status, 0) << first.err;
  EXPECT_EQ(first.err.find("keys are not shuffled"), first.err.rfind("keys are not shuffled"));
  EXPECT_THAT(run(command + Words{"max_steps=3"}).err, mentions("continuing from step 2"));
  EXPECT_EQ(
      run({"passl_train", "--resume", "out/mine", "--json", "-o", "max_steps=4"}).number("steps"),
      4);
}

class PasslsOwnRecipes : public PasslRecipe {
 protected:
  void SetUp() override {
    const char* given = std::getenv("PASSL_RECIPES");
    if (given == nullptr)
      GTEST_SKIP() << "set PASSL_RECIPES to a folder with PASSL's 16 ResNet recipes";
    folder = given;
  }
  Recipe published(const std::string& name) const { return read({}, folder / (name + ".yaml")); }

  std::filesystem::path folder;
};

TEST_F(PasslsOwnRecipes, MeanWhatTheyDoInPassl) {
  expect_values(published("moco_v1_r50"), {{"method.name", "moco_v1"},
                                           {"method.hidden_dim", "0"},
                                           {"batch_size", "256"},
                                           {"data.mean", "[0.485, 0.456, 0.406]"},
                                           {"schedule.milestones", "[120, 160]"}});
  expect_values(published("simclr_r50_IM"), {{"batch_size", "4096"},
                                             {"optimizer.lr", "64"},
                                             {"optimizer.exempt", "[]"},
                                             {"backbone.stem", "unpooled"},
                                             {"method.head_layers", "3"}});
  expect_values(published("byol_r50_IM"), {{"optimizer.exempt", "[biases, norms]"},
                                           {"data.augment.2.style", "byol"},
                                           {"data.augment.4.kernel_size", "23"},
                                           {"data.std", "[0.229, 0.224, 0.225]"}});
  expect_values(published("swav_r50_100ep"), {{"schedule.warmup_epochs", "10"},
                                              {"data.local_crops.count", "6"},
                                              {"optimizer.weight_decay", "1e-06"}});
  expect_values(published("simsiam_r50"), {{"schedule.every", "epoch"},
                                           {"optimizer.groups.0.constant_lr", "true"},
                                           {"method.predictor_bias", "last"}});
  EXPECT_EQ(
      value(read({"data.image_size=28"}, folder / "moco_clas_r50.yaml"), "data.preprocess.0.size"),
      "32");
  // This recipe's iterations were counted for its real batch of 512, so they equal our steps.
  const Recipe pixpro = published("pixpro_base_r50_100ep");
  EXPECT_DOUBLE_EQ(pixpro.training.rate(6255), (0.02 + 2) / 2);
  EXPECT_NEAR(pixpro.training.rate(125'100), 1, 1e-6);
  EXPECT_NEAR(pixpro.training.rate(250'000), 1e-6, 1e-12);
}

TEST_F(PasslsOwnRecipes, PlanUnchangedAndTakeSteps) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const Words command{"passl_train", "-c", entry.path(), "--json"};
    const Exit plan = run(command + Words{"--dry-run"});
    EXPECT_EQ(plan.status, 0) << plan.err;
    // The plan above is at full size. A narrow backbone takes the steps in a tenth of the time.
    Words small = Words{"--data", "train", "-o", "dataloader.train.sampler.batch_size=4"} +
                  Words{"passl_ranks=1", "max_steps=2", "backbone.width=4"};
    if (entry.path().stem().string().find("clas") != std::string::npos)
      small.emplace_back("dataloader.val.dataset.dataroot=val");
    const Exit steps = run(command + small);
    ASSERT_EQ(steps.status, 0) << steps.err;
    EXPECT_EQ(steps.number("steps") - steps.number("skipped_steps"), 2) << entry.path();
    std::filesystem::remove_all(scratch / "output_dir");
    ++count;
  }
  EXPECT_EQ(count, 16);
}

}  // namespace
}  // namespace passl::test
