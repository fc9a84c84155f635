// The random masks and dropped paths of a step, and the defaults that follow a backbone.
#include <set>

#include <gmock/gmock.h>

#include "models/draws/masks.h"
#include "models/layers.h"
#include "tests/checks/numbers.h"
#include "tests/support/recipes.h"

namespace passl::test {
namespace {

/// A step on a ViT with a class token and 8 x 8 patches.
class Draws : public testing::Test {
 protected:
  static constexpr int kImages = 2000;

  /// Returns the numbers that the step's draw number `index` makes for an image.
  Values drawn(size_t index, int image) const {
    const Step::Drawn& draw = step.draws().at(index);
    Values numbers(draw.variable->type.elements());
    Random random = Random(0).at(draw.name).at(image);
    draw.draw(random, numbers);
    return numbers;
  }

  Trace trace{Precision::fp64};
  Step step{trace,
            moco_with({"backbone=vit_tiny", "data.image_size=32"}).training.backbone,
            {1, 1},
            1,
            {}};
};

TEST_F(Draws, MaeKeepsTheClassTokenAndEachPatchInAQuarterOfTheImages) {
  const RandomPatches patches(step, 0.75);
  Values shares(65);
  for (int image = 0; image < kImages; ++image) {
    const Values kept = drawn(0, image);
    const Values hidden = drawn(1, image);
    std::set<double> all(kept.begin(), kept.end());
    all.insert(hidden.begin(), hidden.end());
    ASSERT_EQ(kept.size(), 17);
    ASSERT_EQ(all.size(), 65);
    for (const double place : kept) shares.at(static_cast<size_t>(place)) += 1.0 / kImages;
  }
  EXPECT_NEAR(shares[0], 1, 1e-9);
  EXPECT_THAT(std::span(shares).subspan(1), testing::Each(testing::DoubleNear(0.25, 0.04)));
}

TEST_F(Draws, IbotHidesATenthToAHalfOfHalfOfTheImages) {
  const PatchBlocks blocks(step, 0);
  double masked = 0;
  for (int image = 0; image < kImages; ++image) {
    const auto count = std::ranges::count(drawn(0, image), 1);
    ASSERT_TRUE(count == 0 || (count >= 6 && count <= 32)) << count;
    masked += count > 0 ? 1.0 / kImages : 0;
  }
  EXPECT_NEAR(masked, 0.5, 0.04);
}

TEST_F(Draws, LaterBlocksAreDroppedMoreOftenAndKeepTheirMean) {
  const DropPath drop_path(step.student(), 0.4, 3, 1);
  for (const int block : {0, 1, 2}) {
    double dropped = 0;
    double mean = 0;
    for (int image = 0; image < kImages; ++image) {
      const double factor = drawn(0, image).at(block);
      dropped += factor == 0 ? 1.0 / kImages : 0;
      mean += factor / kImages;
    }
    EXPECT_NEAR(dropped, 0.2 * block, 0.04);
    EXPECT_NEAR(mean, 1, 0.06);
  }
}

TEST(BackboneDefaults, FollowTheBackboneAndYieldToTheUser) {
  const auto value = [](const std::vector<std::string>& overrides, const char* key) {
    return moco_with(overrides).resolved.find(key)->value;
  };
  EXPECT_EQ(value({}, "optimizer.name"), "sgd");
  EXPECT_EQ(value({"backbone=vit_tiny"}, "optimizer.name"), "adamw");
  EXPECT_EQ(value({"backbone=convnext_atto"}, "optimizer.name"), "adamw");
  EXPECT_EQ(value({"backbone=vit_tiny", "optimizer=sgd"}, "optimizer.name"), "sgd");
  EXPECT_EQ(value({"backbone=vit_tiny", "method=dino"}, "backbone.drop_path"), "0.1");
  EXPECT_EQ(value({"backbone=vit_tiny", "method=dino", "pretrained=any"}, "backbone.frozen_blocks"),
            "10");
  EXPECT_EQ(value({"backbone={name: vit_tiny, patch_size: 7}"}, "data.image_size"), "28");
}

}  // namespace
}  // namespace passl::test
