// Runs under mpirun, on the real MPI. Every rank runs every test.

#include <numeric>

#include "backends/backends.h"
#include "backends/ranks.h"
#include "core/operations/collective.h"
#include "jobs/training/layout/deployment.h"
#include "jobs/training/layout/survey.h"
#include "tests/checks/collectives.h"
#include "tests/checks/layouts.h"
#include "tests/support/files.h"

namespace passl::test {
namespace {

Communicator* communicator = nullptr;

/// Two ranks test every method and variant. More ranks test one method with a queue, one with a
/// loss over the whole batch, and one with multi-crop, whose prototypes also have unit rows. They
/// also test the only variant with frozen pipeline stages, labels to pass on, and AdamW's third
/// buffer, and the two with masks. Eight ranks test a wide projector and a transformer.

std::vector<std::string> tested_methods() {
  if (communicator->process_group().size() == 2) return methods_and_variants();
  if (communicator->process_group().size() == 8) return {"barlow_twins", "dino_vit"};
  return {"moco_v2", "simclr", "swav", "supervised_frozen", "mae", "dino_vit"};
}

ParallelConfig data_parallel(int64_t micro_batch_size = 0) {
  return {.micro_batch_size = micro_batch_size, .communicator = communicator};
}

ParallelConfig sharded(int64_t micro_batch_size = 0) {
  return {
      .micro_batch_size = micro_batch_size, .communicator = communicator, .shards_optimizer = true};
}

/// Lists the ways in which these ranks can divide a step.
std::vector<ParallelConfig> layouts_for(const TrainingSettings& settings) {
  std::vector<ParallelConfig> all{data_parallel(), sharded()};
  if (settings.batch.count > communicator->process_group().size()) {
    // At 12, the first rank has two micro-batches where a later one has one.
    all.insert(all.end(), {data_parallel(4), sharded(12)});
  }
  return all;
}

std::string label(const TrainingSettings& settings, const ParallelConfig& parallel_config) {
  return fmt::format("{} groups in {}, micro-batches of {}, sharded: {}", settings.batch.count,
                     name_of(settings.precision), parallel_config.micro_batch_size,
                     parallel_config.shards_optimizer);
}

class Ranks : public testing::TestWithParam<std::string> {};

// One or two groups span the ranks; seven do not.
TEST_P(Ranks, GiveTheSameStepsInFp64) {
  for (const int64_t groups : {1, 2, 7}) {
    const TrainingSettings settings = tiny(GetParam(), groups, "fp64");
    if (settings.batch.count != groups) continue;
    const Trajectory alone(settings, {});
    for (const ParallelConfig& parallel_config : layouts_for(settings)) {
      if (groups < 7 && parallel_config.shards_optimizer) continue;
      EXPECT_LT(Trajectory(settings, parallel_config).distance_to(alone), 1e-9)
          << label(settings, parallel_config);
    }
    if (groups < 7) continue;
    const Scratch scratch;
    const ParallelConfig with_shards = sharded();
    const ParallelConfig single{.micro_batch_size = 8};
    EXPECT_LT(Trajectory(settings, with_shards, &single, scratch / "a").distance_to(alone), 1e-9);
    EXPECT_LT(Trajectory(settings, single, &with_shards, scratch / "b").distance_to(alone), 1e-9);
  }
}

TEST_P(Ranks, LoseNoAccuracyInFp32OrBf16) {
  // These three have every kind of collective between them. The others take the fullest layout.
  const bool takes_all = GetParam() == "moco_v2" || GetParam() == "simclr" || GetParam() == "byol";
  for (const char* precision : {"fp32", "bf16"}) {
    for (const int64_t groups : {1, 7}) {
      if (!takes_all && groups == 1) continue;
      const TrainingSettings settings = tiny(GetParam(), groups, precision);
      const std::vector<ParallelConfig> all = layouts_for(settings);
      for (const ParallelConfig& parallel_config :
           std::span(all).last(takes_all ? all.size() : 1)) {
        const StepComparison step =
            follow_reference(settings, *make_cpu_backend(), 1, parallel_config)[0];
        EXPECT_EQ(step.fault(), "") << label(settings, parallel_config);
      }
    }
  }
}

TEST_P(Ranks, AllSkipAStepThatIsNotFiniteOnOne) {
  const TrainingSettings settings = tiny(GetParam(), 7, "fp32");
  const auto backend = make_cpu_backend();
  for (const ParallelConfig& parallel_config : layouts_for(settings)) {
    Trainer trainer(settings, *backend, parallel_config);
    trainer.store().initialize(0);
    const Values before = whole_state(trainer);
    const Variable& weight = *trainer.variables().in(Region::parameters).front();
    const Values sound = trainer.store().read(weight);
    if (communicator->process_group().rank() == 1) trainer.store().write(weight, {{INFINITY}});
    const Batch batch = random_batch(settings, trainer.view_count(), 0, trainer.partition().own());
    EXPECT_FALSE(trainer.step(0, batch).committed) << label(settings, parallel_config);
    trainer.store().write(weight, sound);
    EXPECT_EQ(distance(whole_state(trainer), before), 0) << label(settings, parallel_config);
  }
}

/// Checks a layout by moving a checkpoint from it to a single process, and the other way round.
void expect_same_steps(const TrainingSettings& settings, const ParallelConfig& parallel_config,
                       const Trajectory& alone) {
  const Scratch scratch;
  const ParallelConfig single{};
  EXPECT_LT(Trajectory(settings, parallel_config, &single, scratch / "a").distance_to(alone), 1e-9);
  EXPECT_LT(Trajectory(settings, single, &parallel_config, scratch / "b").distance_to(alone), 1e-9);
}

class Pipelines : public Ranks {};

// Four ranks are two stages by two replicas, which have four and three micro-batches.
TEST_P(Pipelines, GiveTheSameStepsInFp64) {
  ProcessGroup& world = communicator->process_group();
  const int stages = world.size() == 4 ? 2 : world.size();
  const TrainingSettings settings = tiny(GetParam(), 7, "fp64");
  const Trajectory alone(settings, {});
  const Deployment deployment(recipe_for(settings, {.stages = stages}), world,
                              Deployment::training);
  ParallelConfig parallel_config = deployment.parallel_configs()[0];
  ASSERT_EQ(parallel_config.stages.count(), stages);
  parallel_config.micro_batch_size = 4;
  expect_same_steps(settings, parallel_config, alone);

  // This layout differs from the first in every setting, and one of its stages has only the stem.
  parallel_config.stages.cuts[0] = 1;
  parallel_config.stages.schedule = StageSchedule::all_forward_then_backward;
  parallel_config.micro_batch_size = world.size() == 3 ? 0 : 12;
  parallel_config.recompute = world.size() == 2 ? Recompute::blocks : Recompute::norms;
  parallel_config.shards_optimizer = !settings.backbone.has_fixed_weights();
  EXPECT_LT(Trajectory(settings, parallel_config).distance_to(alone), 1e-9);
}

TEST(Pipeline, KeepsItsStepsWhereAGroupSpansReplicasAndSkipsThemTogether) {
  ProcessGroup& world = communicator->process_group();
  const TrainingSettings settings = tiny("byol", 1, "fp64");
  const Deployment deployment(recipe_for(settings, {.stages = world.size() == 3 ? 3 : 2}), world,
                              Deployment::training);
  const ParallelConfig& parallel_config = deployment.parallel_configs()[0];
  EXPECT_LT(Trajectory(settings, parallel_config).distance_to(Trajectory(settings, {})), 1e-9);

  Trainer trainer(settings, deployment.backend(), parallel_config);
  trainer.store().initialize(0);
  const Values before = whole_state(trainer);
  const Variable& weight = *trainer.variables().in(Region::parameters).front();
  const Values sound = trainer.store().read(weight);
  if (world.rank() == 1) trainer.store().write(weight, {{INFINITY}});
  EXPECT_FALSE(trainer.step(0, random_batch(settings, 2, 0, trainer.partition().own())).committed);
  trainer.store().write(weight, sound);
  EXPECT_EQ(distance(whole_state(trainer), before), 0);
}

class TensorRanks : public Ranks {};

// Four ranks are two tensor ranks by two replicas, and eight have two stages as well.
TEST_P(TensorRanks, GiveTheSameStepsInFp64) {
  ProcessGroup& world = communicator->process_group();
  const TrainingSettings settings = tiny(GetParam(), 7, "fp64");
  const Trajectory alone(settings, {});
  const Parallelism grid{.stages = world.size() == 8 ? 2 : 1,
                         .tensor_ranks = world.size() == 3 ? 3 : 2};
  const Deployment deployment(recipe_for(settings, grid), world, Deployment::training);
  ParallelConfig parallel_config = deployment.parallel_configs()[0];
  ASSERT_EQ(parallel_config.tensor_rank_count(), grid.tensor_ranks);
  expect_same_steps(settings, parallel_config, alone);
  parallel_config.micro_batch_size = 8;
  parallel_config.recompute = Recompute::blocks;
  parallel_config.shards_optimizer = !settings.backbone.has_fixed_weights();
  EXPECT_LT(Trajectory(settings, parallel_config).distance_to(alone), 1e-9);
}

/// Counts what a communicator is asked to send, as a ring would.
class Metered final : public Communicator {
 public:
  explicit Metered(Communicator& real) : Communicator(real.process_group()), real_(real) {}
  void start(const op::Collective& op, DType dtype, const std::byte* in, std::byte* out) override {
    const int64_t ranks = process_group().size();
    const int64_t count = std::reduce(op.counts.begin(), op.counts.end());
    const int64_t rounds = op.kind == op::Collective::all_reduce ? 2 : 1;
    bytes += rounds * count * (ranks - 1) / ranks * size_of(dtype);
    real_.start(op, dtype, in, out);
  }
  void start_transfer(const Transfer& transfer) override {
    if (transfer.way == Transfer::send) bytes += transfer.bytes;
    real_.start_transfer(transfer);
  }
  void finish() override { real_.finish(); }

  size_t bytes = 0;

 private:
  Communicator& real_;
};

TEST(TensorRank, SendsWhatADryRunSaysAndSkipsAStepWithTheOthers) {
  ProcessGroup& world = communicator->process_group();

  const TrainingSettings settings = tiny("dino_vit", 7, "fp32");
  Recipe recipe = recipe_for(settings, {.stages = world.size() == 8 ? 2 : 1, .tensor_ranks = 2});
  recipe.layout.micro_batch_size = 4;
  const Deployment deployment(recipe, world, Deployment::training);
  ParallelConfig config = deployment.parallel_configs()[0];
  config.micro_batch_size = 4;
  std::deque<Metered> meters;
  for (Communicator** link :
       {&config.communicator, &config.stages.communicator, &config.tensor_ranks}) {
    if (*link != nullptr) *link = &meters.emplace_back(**link);
  }
  Trainer trainer(settings, deployment.backend(), config);
  initialize(trainer);
  const Batch batch = random_batch(settings, trainer.view_count(), 0, trainer.partition().own());
  EXPECT_TRUE(trainer.step(0, batch).committed);
  int64_t sent = 0;
  for (const Metered& meter : meters) sent += static_cast<int64_t>(meter.bytes);
  EXPECT_EQ(sent, trainer.plan().sent_bytes());
  EXPECT_THAT(
      survey_layouts(recipe, {.count = world.size(), .memory_bytes = size_t{1} << 40U}),
      testing::Contains(testing::AllOf(
          testing::Field(&LayoutOption::tensor_ranks, 2),
          testing::Field(&LayoutOption::stages, config.stages.count()),
          testing::Field(&LayoutOption::sent_bytes, world.all_reduce_max(sent, "a test")))));

  const Values before = whole_state(trainer);
  const Variable weight = trainer.variables().in(Region::parameters).back()->own_part();
  const Values sound = trainer.store().read(weight);
  if (world.rank() == 1) trainer.store().write(weight, {{INFINITY}});
  EXPECT_FALSE(trainer.step(1, batch).committed);
  trainer.store().write(weight, sound);
  EXPECT_EQ(distance(whole_state(trainer), before), 0);
}

class Servers : public Ranks {};

// Two ranks train with one server inside; of four, two train and two serve.
TEST_P(Servers, GiveTheSameStepsInFp64) {
  ProcessGroup& world = communicator->process_group();
  const TrainingSettings settings = tiny(GetParam(), 7, "fp64");
  const Parallelism parallelism{.servers = world.size() == 2 ? 1 : 2,
                                .servers_have_ranks = world.size() == 4};
  const Deployment deployment(recipe_for(settings, parallelism), world, Deployment::training);
  if (deployment.trains()) {
    ParallelConfig parallel_config = deployment.parallel_configs()[0];
    parallel_config.micro_batch_size = world.size() == 2 ? 8 : 0;
    expect_same_steps(settings, parallel_config, Trajectory(settings, {}));
  }
  world.all_reduce_max(0, "the end of the test");
}

INSTANTIATE_TEST_SUITE_P(Methods, Pipelines, testing::ValuesIn(tested_methods()),
                         [](const auto& test) { return test.param; });
INSTANTIATE_TEST_SUITE_P(Methods, TensorRanks, testing::ValuesIn(tested_methods()),
                         [](const auto& test) { return test.param; });
INSTANTIATE_TEST_SUITE_P(Methods, Servers, testing::ValuesIn(tested_methods()),
                         [](const auto& test) { return test.param; });
INSTANTIATE_TEST_SUITE_P(Methods, Ranks, testing::ValuesIn(tested_methods()),
                         [](const auto& test) { return test.param; });

TEST(Collectives, GiveTheRightNumbers) {
  EXPECT_THAT(faulty_collectives(*make_cpu_backend(), *communicator, DType::f32),
              testing::IsEmpty());
}

TEST(Sharding, DividesTheOptimisersMemory) {
  const auto backend = make_reference_backend();
  for (const char* method : {"byol", "mae"}) {  // AdamW, of the second, has two moments
    const TrainingSettings settings = tiny(method, 7, "fp64");
    const StepPlan plain(settings, *backend, data_parallel());
    const StepPlan divided(settings, *backend, sharded());
    const auto state = static_cast<double>(plain.variables().bytes(Region::optimizer) +
                                           plain.variables().bytes(Region::second_moments));
    EXPECT_NEAR(plain.variables().total_bytes() - divided.variables().total_bytes(),
                state * (1 - 1.0 / communicator->process_group().size()),
                4096);  // give or take padding
  }
}

}  // namespace
}  // namespace passl::test

int main(int argc, char** argv) {
  using namespace passl;
  const auto process_group =
      join_process_group({.say = [](const std::string& line) { fmt::print("{}\n", line); }});
  if (process_group->size() == 1) return fmt::print("run this under mpirun, as ctest does\n"), 1;
  process_group->set_timeout(60);
  share_cores_among(process_group->size());
  const auto communicator = make_mpi_communicator(*process_group);
  test::communicator = communicator.get();
  // The list of tests depends on the number of ranks, so it is made only now.
  testing::InitGoogleMock(&argc, argv);
  const int status = RUN_ALL_TESTS();
  if (testing::UnitTest::GetInstance()->test_to_run_count() > 0) return status;
  fmt::print("the filter selects no test\n");
  return 1;
}
