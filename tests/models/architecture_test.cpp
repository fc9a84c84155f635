// Runs an architecture that is no ResNet and has no batch-norm, to check that nothing assumes
// either.

#include <algorithm>

#include "backends/backends.h"
#include "core/operations/rows.h"
#include "models/backbones/resnet.h"
#include "tests/checks/layouts.h"
#include "tests/support/files.h"
#include "weights/checkpoint.h"
#include "weights/export/detectron2.h"
#include "weights/export/paddle.h"

namespace passl::test {
namespace {

class TwoConvolutions final : public Architecture {
 public:
  Features forward(const Scope& scope, Blocks& blocks, Tensor images) const override {
    blocks.begin("patches");
    Tensor x = relu(conv2d(scope / "patches", images, {.filters = 4, .size = 3, .stride = 2}));
    blocks.begin("mixer");
    x = conv2d(scope / "mixer", x, {.filters = 6, .size = 3, .stride = 2});
    blocks.end();
    return {.map = x, .pooled = average_pool(x)};
  }
};

/// Returns a tiny MoCo run on that architecture, with one image in each group.
TrainingSettings moco_without_batch_norm() {
  TrainingSettings settings = tiny("moco_v2", 2, "fp64");
  settings.backbone = {"two_convolutions", settings.backbone.input(),
                       std::make_shared<TwoConvolutions>()};
  settings.batch.count = settings.batch.images;
  return settings;
}

bool regroups_images(const TrainingSettings& settings) {
  Trace trace(settings.precision);
  Step step(trace, settings.backbone, settings.batch);
  settings.method->loss(step);
  return std::ranges::any_of(trace.graph.nodes(),
                             [](const Node& node) { return node.op.is<op::Regroup>(); });
}

TEST(OtherArchitecture, IsDescribedByItsTrace) {
  const Backbone backbone = moco_without_batch_norm().backbone;  // for images of 10 x 10
  EXPECT_THAT(backbone.block_names(), testing::ElementsAre("patches", "mixer"));
  EXPECT_EQ(backbone.feature_count(), 6);
  EXPECT_EQ(backbone.final_size(), 3);
  EXPECT_EQ(backbone.activation_size(), 5 * 5 * 4);
  EXPECT_FALSE(backbone.has_batch_norm());
  EXPECT_TRUE(backbone.has_trainable_weights());
  EXPECT_EQ(resnet_config(backbone), nullptr);
}

TEST(OtherArchitecture, MocoRegroupsOnlyForBatchNorm) {
  EXPECT_TRUE(regroups_images(tiny("moco_v2", 2, "fp64")));
  EXPECT_FALSE(regroups_images(moco_without_batch_norm()));
}

TEST(OtherArchitecture, TrainsTheSameInMicroBatchesOfAnySize) {
  const TrainingSettings settings = moco_without_batch_norm();
  const Trajectory whole(settings, {});
  for (const int64_t size : {1, 5})
    EXPECT_LT(Trajectory(settings, {.micro_batch_size = size}).distance_to(whole), 1e-9) << size;
}

TEST(OtherArchitecture, IsSavedInPyTorchsLayoutAndRefusedByExportsOfResNets) {
  const TrainingSettings settings = moco_without_batch_norm();
  const auto backend = make_reference_backend();
  Trainer trainer(settings, *backend);
  trainer.store().initialize(0);
  const std::vector<TensorToWrite> tensors = backbone_tensors(trainer.store(), 0);
  ASSERT_EQ(tensors.size(), 2);
  EXPECT_EQ(tensors[1].name, "mixer.weight");
  EXPECT_EQ(tensors[1].type.shape, (Shape{6, 4, 3, 3}));

  const Scratch scratch;
  EXPECT_THAT(refusal([&] { write_paddle(scratch / "a", settings.backbone, tensors); }),
              mentions("only a ResNet", "two_convolutions"));
  EXPECT_THAT(refusal([&] { write_detectron2(scratch / "a", settings.backbone, tensors); }),
              mentions("only a ResNet", "two_convolutions"));
  EXPECT_FALSE(std::filesystem::exists(scratch / "a"));
  EXPECT_NE(settings.backbone.architecture().timm_model().obstacle, "");
}

}  // namespace
}  // namespace passl::test
