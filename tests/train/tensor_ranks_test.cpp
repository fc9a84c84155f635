// How tensor ranks divide a model. tests/ranks checks the steps that they take.
#include <gmock/gmock.h>

#include "jobs/training/layout/grid.h"
#include "jobs/training/layout/size_search.h"
#include "jobs/training/layout/survey.h"
#include "tests/checks/numbers.h"
#include "tests/support/recipes.h"

namespace passl::test {
namespace {

Recipe on_many_images(const std::vector<std::string>& overrides) {
  return moco_with(overrides, {.images = 100000});
}

/// The first rank's plan, among this many tensor ranks.
struct TensorPlan {
  TensorPlan(const Recipe& recipe, int ranks)
      : grid({}, {.tensor_ranks = ranks}), plan(recipe.training, backend, grid.configs().front()) {}

  Shape part_of(const std::string& name) const {
    return plan.variables().find(name)->own_part().type.shape;
  }
  double bytes_of_weights_and_moments() const {
    size_t bytes = 0;
    for (const Region region : {Region::parameters, Region::optimizer, Region::second_moments})
      bytes += plan.variables().allocated(region).size();
    return static_cast<double>(bytes);
  }

  SizingBackend backend{/*runs_ahead=*/true};
  PlannedGrid grid;
  StepPlan plan;
};

TEST(TensorSplit, GivesEachPartItsPieceOfEveryBlock) {
  const TensorType type{DType::f64, {2, 8}};
  const Values whole{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const auto part = [&](const Split& split) {
    return decode(split.take(type, encode(whole, type.dtype)), type.dtype);
  };
  EXPECT_THAT(part({Split::columns, 2, 2, 1}), testing::ElementsAre(2, 3, 6, 7, 10, 11, 14, 15));
  EXPECT_THAT(part({Split::rows, 1, 2, 1}), testing::ElementsAre(8, 9, 10, 11, 12, 13, 14, 15));
}

TEST(TensorSplit, HalvesViTBaseItsProjectorAndItsPrototypes) {
  const Recipe recipe = on_many_images({"method=dino", "backbone=vit_base", "batch_size=8",
                                        "method.prototypes=65536", "data.local_crops.count=0"});
  const TensorPlan halved(recipe, 2);
  EXPECT_LT(
      halved.bytes_of_weights_and_moments() / TensorPlan(recipe, 1).bytes_of_weights_and_moments(),
      0.6);
  EXPECT_EQ(halved.part_of("backbone.blocks.3.attn.qkv.weight"), (Shape{1152, 768}));
  EXPECT_EQ(halved.part_of("backbone.blocks.3.attn.proj.weight"), (Shape{768, 384}));
  EXPECT_EQ(halved.part_of("teacher.backbone.blocks.3.mlp.fc1.weight"), (Shape{1536, 768}));
  EXPECT_EQ(halved.part_of("velocity.backbone.blocks.3.mlp.fc2.weight"), (Shape{768, 1536}));
  EXPECT_EQ(halved.part_of("projector.0.weight"), (Shape{1024, 768}));
  EXPECT_EQ(halved.part_of("prototypes.weight"), (Shape{32768, 256}));
}

// With two ranks, an all-reduce sends each number once.
TEST(TensorSplit, SumsTheTokensFourTimesInABlockAndNeverGathersThePrototypesScores) {
  const auto sent = [](const std::string& depth, const std::string& prototypes) {
    const Recipe recipe = on_many_images(
        {"method=swav", "backbone={name: vit_small, depth: " + depth + "}", "batch_size=8",
         "data.image_size=224", "data.local_crops.count=0", "method.prototypes=" + prototypes});
    return static_cast<double>(TensorPlan(recipe, 2).plan.sent_bytes());
  };
  const double tokens = 2 * 8 * 197 * 384 * sizeof(float);  // of both views
  EXPECT_NEAR((sent("3", "1000") - sent("2", "1000")) / tokens, 4, 0.01);
  EXPECT_EQ(sent("2", "1000"), sent("2", "4000"));
}

TEST(LayoutSurvey, NamesALayoutThatFitsWhereOneDeviceIsTooSmall) {
  const Recipe recipe =
      on_many_images({"method=barlow_twins", "backbone=resnet18", "batch_size=16",
                      "data.image_size=32", "method.dim=8192", "method.hidden_dim=8192"});
  const DeviceSet one{.count = 1, .memory_bytes = 1'900'000'000, .are_gpus = false};
  ASSERT_THAT(survey_layouts(recipe, one),
              testing::ElementsAre(testing::Field(&LayoutOption::fits, false)));
  EXPECT_THAT(
      smallest_fitting_layout(
          recipe, {.count = 1, .memory_bytes = 2'800'000'000, .are_gpus = false}, 4'000'000'000),
      testing::Optional(testing::Field(&LayoutOption::tensor_ranks, testing::Gt(1))));
}

}  // namespace
}  // namespace passl::test
