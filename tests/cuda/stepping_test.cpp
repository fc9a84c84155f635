// The back end's host code, against the doubles.

#include "backends/cuda/runtime.h"
#include "models/backbones/resnet.h"
#include "tests/checks/layouts.h"
#include "tests/cuda/fixture.h"
#include "train/trainer.h"

namespace passl::test {
namespace {

using CudaSteps = OnDoubles;

/// The queue wraps in the third step.
TrainingSettings tiny_moco(Precision precision) {
  return settings_from(
      "{method: {name: moco_v2, dim: 8, queue_size: 20, momentum: 0.9}, optimizer: {lr: 0.05},"
      " backbone: {width: 2, stem: imagenet}}",
      40, {8, 2}, precision);
}

TEST_F(CudaSteps, EachAgreesWithTheReferenceFromTheSameState) {
  for (const Precision precision : {Precision::fp32, Precision::bf16}) {
    machine.graph_launches = 0;
    for (const StepComparison& step : follow_reference(tiny_moco(precision), *gpu_backend(), 4)) {
      EXPECT_EQ(step.fault(), "") << name_of(precision);
    }
    EXPECT_EQ(machine.graph_launches, 2 * 3);  // the batch's program, and the update's
  }
  EXPECT_EQ(machine.captures, 2 * 2);
}

TEST_F(CudaSteps, InFp16OnAT4EachAgreesWithTheReferenceFromTheSameState) {
  machine.gpus = {gpu::t4()};
  const auto backend = gpu_backend();
  for (const StepComparison& step : follow_reference(tiny_moco(Precision::fp16), *backend, 6)) {
    EXPECT_EQ(step.fault(), "");
  }
  const ParallelConfig in_parts{.micro_batch_size = 9};
  for (const StepComparison& step :
       follow_reference(tiny("simclr", 3, "fp16"), *backend, 2, in_parts))
    EXPECT_EQ(step.fault(), "");
}

TEST_F(CudaSteps, AnOverflowInFp16ChangesOnlyTheLossScaleAndTheStepsGoOn) {
  machine.gpus = {gpu::t4()};
  const auto backend = gpu_backend();
  const TrainingSettings settings = tiny_moco(Precision::fp16);
  Trainer trainer(settings, *backend);
  trainer.store().initialize(0);
  const auto step = [&](int64_t index) {
    return trainer.step(index, random_batch(settings, 2, index));
  };
  for (const int64_t index : {0, 1}) ASSERT_TRUE(step(index).committed);  // so that it is replayed

  const Variable& scale = *trainer.variables().find("loss_scale");
  trainer.store().write_scalar(scale, 0x1p24);
  const auto learnt = [&] {
    Values all;
    for (const Region region : {Region::parameters, Region::optimizer, Region::teacher,
                                Region::statistics, Region::queues})
      std::ranges::copy(contents(trainer, region), std::back_inserter(all));
    return all;
  };
  const Values before = learnt();
  const StepResult skipped = step(2);
  EXPECT_TRUE(skipped.overflowed());
  EXPECT_EQ(skipped.loss_scale, 0x1p20);
  EXPECT_EQ(distance(learnt(), before), 0);

  int64_t index = 3;
  while (index < 8 && !step(index).committed) ++index;
  EXPECT_LT(index, 8);
  EXPECT_GT(distance(learnt(), before), 0);
  EXPECT_TRUE(std::ranges::all_of(learnt(), [](double value) { return std::isfinite(value); }));
}

// One test, so that the convolutions that they share are planned once.
TEST_F(CudaSteps, OfEveryMethodAgreeWithTheReference) {
  const auto backend = gpu_backend();
  for (const std::string& method : methods_and_variants()) {
    TrainingSettings settings = tiny(method, 2, "fp32");
    settings.batch.images = 6;
    if (const ResNetConfig* resnet = resnet_config(settings.backbone)) {
      ResNetConfig narrow = *resnet;
      narrow.width = 1;
      settings.backbone = make_resnet(narrow, settings.backbone.input());
    }
    EXPECT_EQ(follow_reference(settings, *backend, 1)[0].fault(), "") << method;
  }
}

TEST_F(CudaSteps, ReplayedAheadOfTheirResultsTheyEqualPlainLaunches) {
  const TrainingSettings settings = tiny_moco(Precision::bf16);
  const Values plain =
      run_through_loop(settings, *gpu_backend({.autotune = false, .graph = false}), 5, false);
  EXPECT_EQ(machine.captures, 0);
  EXPECT_EQ(distance(run_through_loop(settings, *gpu_backend(), 5, true), plain), 0);
  EXPECT_EQ(machine.most_graphs_under_way, 2 * 2) << "the GPU must have its next step waiting";
}

TEST_F(CudaSteps, MoveNothingThroughPageableMemory) {
  const auto backend = gpu_backend();
  const TrainingSettings settings = tiny_moco(Precision::bf16);
  Trainer trainer(settings, *backend);
  trainer.store().initialize(0);
  trainer.prepare();
  const size_t before = machine.pageable_bytes;
  EXPECT_TRUE(trainer.step(0, random_batch(settings, 2, 0)).committed);
  EXPECT_EQ(machine.pageable_bytes, before);
}

TEST_F(CudaSteps, AnUploadQueueKeepsEverySendApartHoweverFarTheHostRunsAhead) {
  const auto backend = gpu_backend();
  const Buffer memory = backend->allocate(7);
  const auto queue = backend->make_upload_queue(1);
  std::array<std::byte, 7> sent{};
  for (size_t i = 0; i < sent.size(); ++i) {
    sent[i] = static_cast<std::byte>(i + 1);
    queue->send(memory.get() + i, std::span(sent).subspan(i, 1));
  }
  std::array<std::byte, 7> arrived{};
  backend->download(arrived, memory.get());
  EXPECT_EQ(arrived, sent);
}

TEST_F(CudaSteps, ACaptureThatFailsNamesTheSwitch) {
  const auto backend = gpu_backend();
  const auto replay = backend->record([&] { backend->allocate(1); });
  replay();
  EXPECT_THAT(replay, testing::ThrowsMessage<std::runtime_error>(mentions("cuda.graph=false")));
  EXPECT_NO_THROW(backend->allocate(1));
}

TEST_F(CudaSteps, TheDoublesKeepTheHostOutOfDeviceMemory) {
  const Buffer memory = cuda::device_memory(1);
  EXPECT_DEATH(*static_cast<volatile std::byte*>(memory.get()) = std::byte{1}, "");
}

}  // namespace
}  // namespace passl::test
