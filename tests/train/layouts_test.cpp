// Checks that micro-batches change nothing in one process. tests/ranks does so for several.

#include "tests/checks/layouts.h"

#include "backends/backends.h"
#include "core/operations/convolution.h"
#include "core/ops.h"
#include "core/support/random.h"
#include "models/layers.h"
#include "tests/checks/operation_log.h"
#include "tests/support/files.h"

namespace passl::test {
namespace {

class Accumulation : public testing::TestWithParam<std::string> {};

TEST_P(Accumulation, GivesTheSameStepsInFp64) {
  const TrainingSettings settings = tiny(GetParam(), 7, "fp64");
  const Trajectory whole(settings, {});
  ASSERT_GT(relative_error({whole.losses[2]}, {whole.losses[0]}), 1e-4);
  const ParallelConfig four{.micro_batch_size = 8};
  ASSERT_EQ((BatchPartition{settings.batch, 1, 0, 8}.micro_batches_of(0).size()), 4);
  EXPECT_LT(Trajectory(settings, four).distance_to(whole), 1e-9);
  const Scratch scratch;
  EXPECT_LT(
      Trajectory(settings, {.micro_batch_size = 4}, &four, scratch / "state").distance_to(whole),
      1e-9);
}

TEST_P(Accumulation, ResumesBitForBit) {
  const TrainingSettings settings = tiny(GetParam(), 7, "fp32");
  const ParallelConfig whole;
  const Scratch scratch;
  EXPECT_EQ(Trajectory(settings, whole, &whole, scratch / "state").distance_to({settings, whole}),
            0);
}

TEST_P(Accumulation, LosesNoAccuracyInFp32OrBf16) {
  for (const char* precision : {"fp32", "bf16"}) {
    const auto steps = follow_reference(tiny(GetParam(), 7, precision), *make_cpu_backend(), 1,
                                        {.micro_batch_size = 8});
    EXPECT_EQ(steps[0].fault(), "") << precision;
  }
}

INSTANTIATE_TEST_SUITE_P(Methods, Accumulation, testing::ValuesIn(methods_and_variants()),
                         [](const auto& test) { return test.param; });

/// Counts how often each image goes through the first convolution. With two micro-batches, each
/// graph is prepared as often as it runs.
int64_t passes_through_the_stem(const std::string& method) {
  OperationLog log;
  const StepPlan plan(tiny(method, 2, "fp32"), log, {.micro_batch_size = 13});
  return std::ranges::count_if(log.operations,
                               [](const Operation& operation) {
                                 return operation.op.is<op::Conv>() &&
                                        operation.inputs[0].columns() == 3 &&
                                        operation.inputs[0].shape.size() == 4;
                               }) /
         2;
}

TEST(Accumulation, RunsABackboneAgainOnlyWhereTheLossNeedsIt) {
  EXPECT_EQ(passes_through_the_stem("moco_v2"), 2);  // the teacher and the student, once each
  EXPECT_EQ(passes_through_the_stem("simclr"), 4);
  EXPECT_EQ(passes_through_the_stem("byol"), 6);  // the teacher's two views are not repeated
  EXPECT_EQ(passes_through_the_stem("densecl"), 2);
  EXPECT_EQ(passes_through_the_stem("supervised"), 1);
  for (const char* method : {"simsiam", "barlow_twins", "vicreg", "nnclr"})
    EXPECT_EQ(passes_through_the_stem(method), 4) << method;
  for (const char* method : {"moco_v3", "moco_byol", "pixpro", "swav"})
    EXPECT_EQ(passes_through_the_stem(method), 6) << method;
  EXPECT_EQ(passes_through_the_stem("dino"), 5);  // three views and the teacher's two, once each
}

TEST(Accumulation, NeverHoldsTheWholeSimilarityMatrix) {
  OperationLog log;
  const StepPlan plan(settings_from("{method: {name: simclr}}", 8, {4096, 128}, Precision::fp32),
                      log, {.micro_batch_size = 64});
  int tiles = 0;
  for (const Operation& operation : log.operations) {
    for (const TensorType& type : operation.outputs) {
      EXPECT_NE(type.shape, (Shape{4096, 4096})) << name_of(operation.op);
      tiles += type.shape == Shape{64, 4096} ? 1 : 0;
    }
  }
  EXPECT_GT(tiles, 0);
}

/// Two convolutions and no batch-norm, so that every image is a group of its own.
class WithoutNorms final : public Architecture {
 public:
  Features forward(const Scope& scope, Blocks& blocks, Tensor images) const override {
    blocks.begin("first");
    const Tensor x = conv2d(scope / "first", images, {.filters = 4, .size = 3, .stride = 2});
    blocks.begin("second");
    const Tensor map = conv2d(scope / "second", x, {.filters = 8, .size = 3, .stride = 2});
    blocks.end();
    return {.map = map, .pooled = average_pool(map)};
  }
};

TEST(Accumulation, TakesMicroBatchesOfAnySizeWithoutBatchNormInTheBackbone) {
  for (const char* method : {"moco_v2", "simclr", "supervised"}) {
    TrainingSettings settings = tiny(method, 26, "fp64");
    settings.backbone =
        Backbone("plain", settings.backbone.input(), std::make_shared<WithoutNorms>());
    ASSERT_EQ(settings.batch.count, settings.batch.images);
    const Trajectory whole(settings, {});
    EXPECT_LT(Trajectory(settings, {.micro_batch_size = 1}).distance_to(whole), 1e-9) << method;
    EXPECT_LT(Trajectory(settings, {.micro_batch_size = 5, .recompute = Recompute::blocks})
                  .distance_to(whole),
              1e-9)
        << method;
  }
}

TEST(BatchPartition, CoversTheBatchOnceAndKeepsGroupsWhole) {
  Random random(0);
  for (int trial = 0; trial < 2000; ++trial) {
    const int64_t images = 2 + random.below(200);
    BatchPartition partition{{images, 1 + random.below(std::min<int64_t>(images, 20))},
                             static_cast<int>(1 + random.below(9))};
    partition.micro_batch_size = partition.smallest_micro_batch() + random.below(40);
    int64_t image = 0;
    int64_t group = 0;
    for (int rank = 0; rank < partition.ranks; ++rank) {
      for (const BatchSlice part : partition.micro_batches_of(rank)) {
        ASSERT_EQ(part.first, image);
        ASSERT_LE(part.images, partition.micro_batch_size);
        image = part.end();
        if (partition.groups_span_ranks()) {
          ASSERT_GE(part.first, partition.batch.begin(partition.group_of(rank)));
          ASSERT_LE(part.end(), partition.batch.begin(partition.group_of(rank) + 1));
          continue;
        }
        for (int64_t i = 0; i < part.groups; ++i) {
          ASSERT_EQ((Groups{part.images, part.groups}.size(i)), partition.batch.size(group++));
        }
      }
      ASSERT_TRUE(partition.accumulates() || partition.micro_batches_of(rank).size() == 1);
    }
    ASSERT_EQ(image, images);
  }
}

TEST(Redundancy, FeaturesWithoutVarianceStayFinite) {
  for (const char* method : {"vicreg", "barlow_twins"}) {
    const TrainingSettings settings = tiny(method, 2, "fp32");
    const auto backend = make_cpu_backend();
    Trainer trainer(settings, *backend);
    trainer.store().initialize(0);
    Batch batch = random_batch(settings, 2, 0);
    for (const int view : {0, 1}) std::ranges::fill(batch.views[view], 0);
    EXPECT_TRUE(trainer.step(0, batch).committed) << method;
  }
}

}  // namespace
}  // namespace passl::test
