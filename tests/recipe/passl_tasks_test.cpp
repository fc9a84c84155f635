// ResNet recipes in PASSL's second dialect, which has the sections Global, Model and DataLoader.

#include <cmath>
#include <numbers>

#include "tests/recipe/passl_test.h"

namespace passl::test {
namespace {

constexpr const char* kSiameseTask = R"(
Global: {epochs: 10, output_dir: out, seed: 5, checkpoint: null, validate_loop: None}
Model: {name: simsiam_resnet50_pretrain}
Optimizer:
  name: Momentum
  weight_decay: 1e-3
  lr_decay_unit: epoch
  lr: {name: TimmCosine, learning_rate: 0.5, eta_min: 0.1, decay_unit: step}
  param_groups: [{name: encoder}, {name: pred, lr: 0.25}]
DataLoader:
  Train:
    sampler: {batch_size: 4, shuffle: True}
    dataset:
      name: ImageFolder
      root: nowhere
      transform:
        - TwoViewsTransform:
            base_transform1:
              - &crop {RandomResizedCrop: {size: 40, scale: [0.5, 1]}}
              - SimCLRGaussianBlur:
              - ToTensor:
              - &scale {Normalize: {mean: [0.1, 0.2, 0.3], std: 0.25}}
            base_transform2: [*crop, {BYOLSolarize: {p: 0.3}}, {ToTensor: }, *scale]
)";

constexpr const char* kSwavTask = R"(
Global: {epochs: 30}
FP16: {GradScaler: {init_loss_scaling: 8}}
Model:
  name: swav_resnet50_pretrain
  backbone: {type: swavresnet50, normalize: True, hidden_mlp: 12, output_dim: 6, nmb_prototypes: 9}
  nmb_crops: [2, 3]
  queue_length: 50
  freeze_prototypes_niters: 20018
LRScheduler: {name: TimmCosine, learning_rate: 2, warmup_epoch: 5, warmup_start_lr: 1, warmup_prefix: True}
Optimizer: {name: MomentumLARC, weight_decay: 1e-5}
DataLoader:
  Train:
    sampler: {batch_size: 4}
    dataset:
      {name: SwAVMultiCropDataset, root: nowhere, size_crops: [32, 16], num_crops: [2, 3],
       min_scale_crops: [0.3, 0.1], max_scale_crops: [1, 0.3]}
)";

constexpr const char* kFewShotTask = R"(
Global: {epochs: 10, pretrained_model: weights/start, eval_during_train: True, eval_interval: 2}
Model: {name: swav_resnet50_finetune, backbone: {type: swavresnet50, output_dim: 3}}
Loss: {Train: [{CELoss: {weight: 1.0}}]}
Optimizer:
  name: Momentum
  lr_decay_unit: epoch
  lr: {name: MultiStepDecay, learning_rate: 0.01, milestones: [4], gamma: 0.5}
  param_groups:
    - name: res_model.projection_head
      lr: {name: MultiStepDecay, learning_rate: 0.3, milestones: [4], gamma: 0.5}
DataLoader:
  Train:
    sampler: {batch_size: 2}
    dataset:
      name: FewShotDataset
      root: shots
      txt_file_name: few.txt
      transform: [{RandomResizedCrop: {size: 40}}, {ToTensor: }]
  Eval:
    dataset:
      name: ImageFolder
      root: val
      transform: [{Resize: {size: 50}}, {CenterCrop: {size: 40}}, {ToTensor: }]
)";

class PasslTask : public PasslTest {
 protected:
  PasslTask() { file = scratch.write("mine_2n4c_fp32.yaml", kSiameseTask); }

  std::string swav = scratch.write("swav_8n64c.yaml", kSwavTask);
  std::string few_shot = scratch.write("few_1n2c.yaml", kFewShotTask);
};

TEST_F(PasslTask, SimSiamBecomesOurs) {
  const Recipe recipe = read();
  expect_values(recipe, {{"method.name", "simsiam"},
                         {"method.head_init", "xavier"},
                         {"method.predictor_dim", "512"},
                         {"backbone.name", "resnet50"},
                         {"backbone.init", "he_fan_in"},
                         {"backbone.zero_init_residual", "true"},
                         {"data.mean", "[0.1, 0.2, 0.3]"},
                         {"data.augment.1.p", "1"},
                         {"data.augment.1.view", "0"},
                         {"data.augment.2", "{name: solarize, p: 0.3, threshold: 128, view: 1}"},
                         {"optimizer.weight_decay", "0.001"},
                         {"optimizer.exempt", "[]"},
                         {"optimizer.groups.0.match", "[backbone.*, projector.*]"},
                         {"optimizer.groups.0.constant_lr", "false"},
                         {"optimizer.groups.1.match", "[predictor.*]"},
                         {"optimizer.groups.1.lr_scale", "0.5"},
                         {"optimizer.groups.1.constant_lr", "true"},
                         {"precision", "fp32"},
                         {"seed", "5"},
                         {"output_dir", "out/mine_2n4c_fp32"}});
  // An epoch has 200 steps, and lr_decay_unit wins over the scheduler's own unit.
  EXPECT_DOUBLE_EQ(recipe.training.rate(199), 0.5);
  EXPECT_NEAR(recipe.training.rate(650), 0.3 + 0.2 * std::cos(0.3 * std::numbers::pi), 1e-12);
}

TEST_F(PasslTask, TheRanksComeFromItsNameAndAccumulationSplitsTheBatch) {
  expect_values(read(), {{"batch_size", "16"}, {"bn_group_size", "4"}});
  expect_values(read({"Global.accum_steps=2"}), {{"batch_size", "16"}, {"bn_group_size", "2"}});
  EXPECT_EQ(value(read({"passl_ranks=3"}), "batch_size"), "12");
  EXPECT_EQ(value(read({}, scratch.write("plain.yaml", kSiameseTask)), "batch_size"), "32");
  const std::string child = scratch.write("child.yaml", "base: mine_2n4c_fp32.yaml\nepochs: 3");
  expect_values(read({}, child), {{"batch_size", "16"}, {"epochs", "3"}});
  EXPECT_THAT(departures(), testing::Not(mentions("seems meant")));
  EXPECT_THAT(departures({"DataLoader.Train.sampler.batch_size=8"}),
              mentions("seems meant for a batch of about 16,"));
}

TEST_F(PasslTask, SwavGetsLarcAndTheQueueAndUnfreezingThatPasslLacks) {
  const Recipe recipe = read({}, swav);
  expect_values(recipe, {{"optimizer.name", "larc"},
                         {"optimizer.clip_trust", "true"},
                         {"optimizer.trust_coefficient", "0.02"},
                         {"optimizer.epsilon", "1e-08"},
                         {"optimizer.exempt", "[]"},
                         {"method.queue_size", "50"},
                         {"method.prototypes", "9"},
                         {"data.local_crops.size", "16"},
                         {"batch_size", "256"}});
  EXPECT_NEAR(std::stod(value(recipe, "method.freeze_epochs")), 4, 1e-3);
  EXPECT_EQ(assemble({}, swav).recipe.find("precision")->value, "auto");
  EXPECT_EQ(assemble({"FP16.level=O0"}, swav).recipe.find("precision")->value, "fp32");
  const int64_t epoch = recipe.clock.steps_per_epoch;
  EXPECT_DOUBLE_EQ(recipe.training.rate(epoch), 1.2);
  EXPECT_NEAR(recipe.training.rate(35 * epoch / 2), 1, 1e-12);
  EXPECT_THAT(departures({}, swav), mentions("ignores queue_length", "never unfreezes"));
  EXPECT_EQ(value(read({"optimizer=original_lars"}, swav), "optimizer.epsilon"), "0");
}

TEST_F(PasslTask, TakesOverridesInBothSetsOfKeys) {
  expect_values(
      read({"Global.epochs=4", "Global.max_train_step=7", "Optimizer.name=AdamW",
            "Optimizer.betas=(0.8, 0.9)", "Optimizer.grad_clip.clip_norm=3",
            "Optimizer.no_weight_decay_name=[bias, bn, encoder.fc, nothing]",
            "Optimizer.param_groups.0.regular_exp=^encoder\\.layer4.*", "optimizer.lr=2",
            "DistributedStrategy.recompute.layerlist_interval=1", "backbone.width=4", "seed=9"}),
      {{"epochs", "4"},
       {"max_steps", "7"},
       {"optimizer.name", "adamw"},
       {"optimizer.beta2", "0.9"},
       {"optimizer.clip_grad_norm", "3"},
       {"optimizer.exempt", "[biases, backbone.*bn*, projector.*]"},
       {"optimizer.groups.0.match", "[backbone.layer4*]"},
       {"optimizer.lr", "2"},
       {"recompute", "blocks"},
       {"backbone.width", "4"},
       {"seed", "9"}});
  EXPECT_THAT(departures({"Optimizer.no_weight_decay_name=[norm]"}), mentions("'norm'", "nothing"));
}

TEST_F(PasslTask, IgnoresNothing) {
  const std::string views = "DataLoader.Train.dataset.transform.0.TwoViewsTransform.";
  expect_refusals(
      {{"Model.name=dinov2_vit_small_linearprobe", "passl_probe"},
       {"Model.name=swin_tiny", "'swin_tiny'"},
       {"Model.dim=3", "unknown key 'Model.dim'"},
       {"Global.epoch=3", "'Global.epochs'"},
       {"EMA.decay=0.9", "unknown key 'EMA'"},
       {"epoch=3", "'epochs'"},
       {"Global.checkpoint=out/epoch_3", "--load"},
       {"Global.accum_steps=3", "must divide"},
       {"Global.train_loop=ClassificationTrainingEpochLoop", "ContrastiveLearning"},
       {"Optimizer.name=Adan", "'Adan'"},
       {"Optimizer.layer_decay=0.5", "needs a ViT"},
       {"Optimizer.grad_clip.always_clip=True", "never stretched"},
       {"Optimizer.param_groups.0.name=(a|b)c", "optimizer.groups"},
       {"Optimizer.param_groups.0.lr={name: TimmCosine, learning_rate: 1}", "times a factor"},
       {views + "base_transform1.1={SimCLRGaussianBlur: {radius: 2}}", "SimCLRGaussianBlur.radius"},
       {views + "base_transform2=[{RandFlipImage: }]", "'RandFlipImage'"},
       {views + "base_transform2.3.Normalize.std=1", "normalised alike"},
       {"DataLoader.Train.dataset.transform=[{ToTensor: }]", "two views"}});
}

TEST_F(PasslTask, ItsWeightsAreNamedWithoutTheirSuffix) {
  const auto start = [&](const Words& overrides) { return read(overrides, few_shot).start; };
  EXPECT_THAT(start({}).pretrained, testing::EndsWith("weights/start.pdparams"));
  EXPECT_EQ(start({"Global.pretrained_model=" + scratch.path()}).pretrained, scratch.path());
  EXPECT_EQ(start({"load=other"}).pretrained, "");
  EXPECT_THAT(read({"Global.pretrained_model=old"}).start.load, testing::EndsWith("old.pdparams"));
}

TEST_F(PasslTask, PlansWithoutItsFilesAndFineTunesOurRunOnAList) {
  const Words tune{"passl_train", "-c", few_shot, "--json"};
  const Exit plan = run(tune + Words{"--dry-run", "-o", "backbone.width=2"});
  EXPECT_EQ(plan.status, 0) << plan.err;
  EXPECT_THAT(plan.err, mentions("there is no few.txt", "there is no weights/start.pdparams"));
  expect_values(read({"data.image_size=20"}, few_shot),
                {{"optimizer.groups.0.lr_scale", "30"},
                 {"optimizer.groups.0.match", "[classifier.*]"},
                 {"schedule.milestones", "[4]"},
                 {"data.preprocess.0.size", "25"},
                 {"validate_every", "2"}});

  const Exit first = run({"passl_train", "-c", swav, "--data", "train", "--output", "first", "-o",
                          "backbone.width=2", "passl_ranks=2", "max_steps=2"});
  ASSERT_EQ(first.status, 0) << first.err;
  std::string list;
  for (const std::string name : {"blue", "green", "red"}) {
    for (int i = 0; i < 6; ++i) {
      scratch.write(fmt::format("shots/{0}/{0}_{1}.ppm", name, i),
                    content(fmt::format("train/{}/0{}.ppm", name, i)));
      if (i < 4) list += fmt::format("{}_{}.ppm\n", name, i);
    }
  }
  scratch.write("few.txt", list);
  expect_refusal(tune, "weights/start.pdparams");
  const Exit second = run(tune + Words{"--pretrained", "first", "-o", "Global.epochs=2"});
  ASSERT_EQ(second.status, 0) << second.err;
  EXPECT_EQ(second.number("steps"), 2 * 12 / 4) << "only the listed images count";
}

}  // namespace
}  // namespace passl::test
