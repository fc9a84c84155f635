// The ResNet, and what Backbone derives from tracing it.

#include <cmath>

#include <gmock/gmock.h>

#include "models/backbones/resnet.h"

namespace passl::test {
namespace {

struct Traced : Trace {
  explicit Traced(const Backbone& backbone) : Trace(Precision::fp32) {
    const Variable& images = variables.declare("images", backbone.input_type(2), Region::exchange);
    features = backbone(Scope(*this, Role::student), graph.read(images));
  }

  std::vector<double> start(const std::string& name, uint64_t seed = 0) const {
    return initial_values(*variables.find("backbone." + name), seed);
  }

  Tensor features;
};

TEST(Backbone, HasTorchvisionsParameterCounts) {
  // As torchvision publishes them, with the 1000-class classifier.
  for (const auto& [depth, published] :
       {std::pair{18, 11'689'512}, std::pair{34, 21'797'672}, std::pair{50, 25'557'032},
        std::pair{101, 44'549'160}, std::pair{152, 60'192'808}}) {
    const Backbone backbone = make_resnet({.depth = depth});
    const Traced traced(backbone);
    int64_t count = (backbone.feature_count() + 1) * 1000;
    for (const Variable* weight : traced.variables.in(Region::parameters))
      count += weight->type.elements();
    EXPECT_EQ(count, published) << backbone.name();
    EXPECT_EQ(traced.features.shape(), (Shape{2, backbone.feature_count()}));
  }
}

TEST(Backbone, KnowsTheSizeOfItsLastMap) {
  for (const auto& [stem, reduction] :
       {std::pair{ResNetStem::small, 8}, std::pair{ResNetStem::unpooled, 16},
        std::pair{ResNetStem::imagenet, 32}}) {
    for (const int64_t size : {2, 8, 9, 32, 33, 97, 224}) {
      const Backbone backbone = make_resnet({.width = 1, .stem = stem}, {.height = size});
      EXPECT_EQ(backbone.final_size(), ceil_div<int64_t>(size, reduction));
      EXPECT_EQ(Traced(backbone).graph.nodes().back().inputs[0].shape()[1], backbone.final_size());
    }
  }
  EXPECT_EQ(make_resnet({}, {.height = 32, .width = 96}).final_size(), 3);
  EXPECT_EQ(make_resnet().with_image_size(64).final_size(), 2);
}

TEST(Backbone, KnowsItsBlocksAndSizes) {
  const Backbone backbone = make_resnet();
  EXPECT_THAT(backbone.block_names(),
              testing::ElementsAre("stem", "layer1.0", "layer1.1", "layer2.0", "layer2.1",
                                   "layer3.0", "layer3.1", "layer4.0", "layer4.1"));
  EXPECT_EQ(backbone.feature_count(), 512);
  EXPECT_EQ(backbone.activation_size(), 56 * 56 * 64);
  EXPECT_EQ(Traced(backbone).graph.nodes().back().section.block, Section::kHeads) << "the pooling";
}

TEST(Backbone, KnowsWhatIsFrozen) {
  for (int64_t stages = -1; stages <= 4; ++stages) {
    const Backbone backbone = make_resnet({.width = 1, .frozen_stages = stages});
    EXPECT_EQ(backbone.has_fixed_weights(), stages >= 0);
    EXPECT_EQ(backbone.has_trainable_weights(), stages < 4);
    EXPECT_TRUE(backbone.has_batch_norm());
  }
}

TEST(Backbone, GivesEachVariableItsKind) {
  const Traced traced(make_resnet({.width = 1}));
  const auto kind = [&](const std::string& name) {
    return traced.variables.find("backbone." + name)->kind;
  };
  EXPECT_EQ(kind("layer2.0.downsample.0.weight"), VariableKind::conv_weight);
  EXPECT_EQ(kind("layer2.0.downsample.1.weight"), VariableKind::norm_scale);
  EXPECT_EQ(kind("bn1.bias"), VariableKind::norm_shift);
  EXPECT_EQ(kind("bn1.running_var"), VariableKind::statistic);
}

TEST(Backbone, StartsWithHeWeightsByFanOut) {
  const Traced traced(make_resnet());
  const std::vector<double> weights = traced.start("layer3.0.conv1.weight");  // 128 to 256 channels
  double squares = 0;
  for (const double weight : weights) squares += weight * weight;
  EXPECT_NEAR(squares / static_cast<double>(weights.size()) / (2.0 / (256 * 9)), 1, 0.01);
  EXPECT_NE(traced.start("conv1.weight", 0), traced.start("conv1.weight", 1));
  EXPECT_NE(traced.start("layer1.0.conv1.weight"), traced.start("layer1.0.conv2.weight"));
  EXPECT_THAT(traced.start("layer1.0.bn2.weight"), testing::Each(1));
  EXPECT_THAT(traced.start("bn1.running_var"), testing::Each(1));
}

TEST(Backbone, ZeroInitTouchesOnlyTheLastNormOfEachBlock) {
  const Traced basic(make_resnet({.zero_init_residual = true}));
  EXPECT_THAT(basic.start("layer2.0.bn2.weight"), testing::Each(0));
  EXPECT_THAT(basic.start("layer2.0.downsample.1.weight"), testing::Each(1));
  const Traced bottleneck(make_resnet({.depth = 50, .zero_init_residual = true}));
  EXPECT_THAT(bottleneck.start("layer2.0.bn2.weight"), testing::Each(1));
  EXPECT_THAT(bottleneck.start("layer2.0.bn3.weight"), testing::Each(0));
}

}  // namespace
}  // namespace passl::test
