#include "models/backbone.h"

#include <cmath>

#include <gmock/gmock.h>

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
  for (const auto& [name, published] :
       {std::pair{"resnet18", 11'689'512}, std::pair{"resnet34", 21'797'672},
        std::pair{"resnet50", 25'557'032}, std::pair{"resnet101", 44'549'160},
        std::pair{"resnet152", 60'192'808}}) {
    const Backbone backbone{.name = name};
    const Traced traced(backbone);
    int64_t count = (backbone.feature_count() + 1) * 1000;
    for (const Variable* weight : traced.variables.in(Region::parameters))
      count += weight->type.elements();
    EXPECT_EQ(count, published) << name;
    EXPECT_EQ(traced.features.shape(), (Shape{2, backbone.feature_count()}));
  }
}

TEST(Backbone, KnowsTheSizeOfItsLastMap) {
  for (const Stem stem : {Stem::small, Stem::imagenet}) {
    for (const int64_t size : {2, 8, 9, 32, 33, 97, 224}) {
      const Backbone backbone{.width = 1, .stem = stem, .image_size = size};
      EXPECT_EQ(Traced(backbone).graph.nodes().back().inputs[0].shape()[1], backbone.final_size());
    }
  }
}

TEST(Backbone, StartsWithHeWeightsByFanOut) {
  const Traced traced({});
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
  const Traced basic({.zero_init_residual = true});
  EXPECT_THAT(basic.start("layer2.0.bn2.weight"), testing::Each(0));
  EXPECT_THAT(basic.start("layer2.0.downsample.1.weight"), testing::Each(1));
  const Traced bottleneck({.name = "resnet50", .zero_init_residual = true});
  EXPECT_THAT(bottleneck.start("layer2.0.bn2.weight"), testing::Each(1));
  EXPECT_THAT(bottleneck.start("layer2.0.bn3.weight"), testing::Each(0));
}

}  // namespace
}  // namespace passl::test
