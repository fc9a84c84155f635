// Runs under mpirun, on the real MPI. Every rank runs every test.

#include "backends/backends.h"
#include "backends/ranks.h"
#include "jobs/training/setup/deployment.h"
#include "tests/checks/collectives.h"
#include "tests/checks/layouts.h"
#include "tests/support/files.h"

namespace passl::test {
namespace {

Communicator* communicator = nullptr;

/// Every way in which these ranks can divide a step.
std::vector<ParallelConfig> divisions(const TrainingSettings& settings) {
  std::vector<ParallelConfig> all{{0, communicator, false}, {0, communicator, true}};
  if (settings.batch.count > communicator->process_group().size()) {
    // At 12, the first rank has two micro-batches where a later one has one.
    all.insert(all.end(), {{4, communicator, false}, {12, communicator, true}});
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
    for (const ParallelConfig& parallel_config : divisions(settings)) {
      if (groups < 7 && parallel_config.shards_optimizer) continue;
      EXPECT_LT(Trajectory(settings, parallel_config).distance_to(alone), 1e-9)
          << label(settings, parallel_config);
    }
    if (groups < 7) continue;
    const Scratch scratch;
    const ParallelConfig sharded{0, communicator, true};
    const ParallelConfig single{.micro_batch_size = 8};
    EXPECT_LT(Trajectory(settings, sharded, &single, scratch / "a").distance_to(alone), 1e-9);
    EXPECT_LT(Trajectory(settings, single, &sharded, scratch / "b").distance_to(alone), 1e-9);
  }
}

TEST_P(Ranks, LoseNoAccuracyInFp32OrBf16) {
  // These three have every kind of collective between them. The others take the fullest layout.
  const bool takes_all = GetParam() == "moco_v2" || GetParam() == "simclr" || GetParam() == "byol";
  for (const char* precision : {"fp32", "bf16"}) {
    for (const int64_t groups : {1, 7}) {
      if (!takes_all && groups == 1) continue;
      const TrainingSettings settings = tiny(GetParam(), groups, precision);
      const std::vector<ParallelConfig> all = divisions(settings);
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
  for (const ParallelConfig& parallel_config : divisions(settings)) {
    Trainer trainer(settings, *backend, parallel_config);
    trainer.store().initialize(0);
    const Values before = whole_state(trainer);
    const Variable& weight = *trainer.variables().find("backbone.conv1.weight");
    const Values sound = trainer.store().read(weight);
    if (communicator->process_group().rank() == 1) trainer.store().write(weight, {{INFINITY}});
    const Batch batch = random_batch(settings, trainer.view_count(), 0, trainer.partition().own());
    EXPECT_FALSE(trainer.step(0, batch).committed) << label(settings, parallel_config);
    trainer.store().write(weight, sound);
    EXPECT_EQ(distance(whole_state(trainer), before), 0) << label(settings, parallel_config);
  }
}

/// Also moves a checkpoint to a single process and back.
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
  ParallelConfig parallel_config = deployment.divisions()[0];
  ASSERT_EQ(parallel_config.stages.count(), stages);
  parallel_config.micro_batch_size = 4;
  expect_same_steps(settings, parallel_config, alone);

  // Otherwise in every way; one stage has only the stem.
  parallel_config.stages.cuts[0] = 1;
  parallel_config.stages.schedule = StageSchedule::all_forward_then_backward;
  parallel_config.micro_batch_size = world.size() == 3 ? 0 : 12;
  parallel_config.recompute = world.size() == 2 ? Recompute::blocks : Recompute::norms;
  parallel_config.shards_optimizer = settings.backbone.frozen_stages < 0;
  EXPECT_LT(Trajectory(settings, parallel_config).distance_to(alone), 1e-9);
}

TEST(Pipeline, KeepsItsStepsWhereAGroupSpansReplicasAndSkipsThemTogether) {
  ProcessGroup& world = communicator->process_group();
  const TrainingSettings settings = tiny("byol", 1, "fp64");
  const Deployment deployment(recipe_for(settings, {.stages = world.size() == 3 ? 3 : 2}), world,
                              Deployment::training);
  const ParallelConfig& parallel_config = deployment.divisions()[0];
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

class Servers : public Ranks {};

// Two ranks train with one server inside; of four, two train and two serve.
TEST_P(Servers, GiveTheSameStepsInFp64) {
  ProcessGroup& world = communicator->process_group();
  const TrainingSettings settings = tiny(GetParam(), 7, "fp64");
  const Parallelism wish{.servers = world.size() == 2 ? 1 : 2,
                         .servers_have_ranks = world.size() == 4};
  const Deployment deployment(recipe_for(settings, wish), world, Deployment::training);
  if (deployment.trains()) {
    ParallelConfig parallel_config = deployment.divisions()[0];
    parallel_config.micro_batch_size = world.size() == 2 ? 8 : 0;
    expect_same_steps(settings, parallel_config, Trajectory(settings, {}));
  }
  world.all_reduce_max(0, "the end of the test");
}

INSTANTIATE_TEST_SUITE_P(Methods, Pipelines, testing::ValuesIn(methods_and_variants()),
                         [](const auto& test) { return test.param; });
INSTANTIATE_TEST_SUITE_P(Methods, Servers, testing::ValuesIn(methods_and_variants()),
                         [](const auto& test) { return test.param; });
INSTANTIATE_TEST_SUITE_P(Methods, Ranks, testing::ValuesIn(methods_and_variants()),
                         [](const auto& test) { return test.param; });

TEST(Collectives, GiveTheRightNumbers) {
  EXPECT_THAT(faulty_collectives(*make_cpu_backend(), *communicator, DType::f32),
              testing::IsEmpty());
}

TEST(Sharding, DividesTheOptimisersMemory) {
  const auto backend = make_reference_backend();
  const TrainingSettings settings = tiny("byol", 7, "fp64");
  const Trainer plain(settings, *backend, {0, communicator, false});
  const Trainer sharded(settings, *backend, {0, communicator, true});
  const auto velocity = static_cast<double>(plain.variables().bytes(Region::optimizer));
  EXPECT_NEAR(plain.variables().total_bytes() - sharded.variables().total_bytes(),
              velocity * (1 - 1.0 / communicator->process_group().size()),
              4096);  // give or take padding
}

}  // namespace
}  // namespace passl::test

int main(int argc, char** argv) {
  using namespace passl;
  testing::InitGoogleMock(&argc, argv);
  const auto process_group =
      join_process_group({.say = [](const std::string& line) { fmt::print("{}\n", line); }});
  if (process_group->size() == 1) return fmt::print("run this under mpirun, as ctest does\n"), 1;
  process_group->set_timeout(60);
  share_cores_among(process_group->size());
  const auto communicator = make_mpi_communicator(*process_group);
  test::communicator = communicator.get();
  return RUN_ALL_TESTS();
}
