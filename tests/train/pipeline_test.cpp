// What can be checked of a pipeline in one process. tests/ranks checks its steps.
#include <deque>

#include "backends/backends.h"
#include "core/operations/collective.h"
#include "core/support/random.h"
#include "models/backbones/resnet.h"
#include "tests/checks/layouts.h"
#include "tests/support/files.h"
#include "train/parallel/outline.h"
#include "train/parallel/pipeline/schedule.h"

namespace passl::test {
namespace {

constexpr std::array kSchedules{StageSchedule::one_forward_one_backward,
                                StageSchedule::all_forward_then_backward};

/// Carries a schedule out as the strictest network would: a stage's transfers go one at a time, in
/// the order started, and only when the peer is at the same one. Computing waits for its input, and
/// for all but the last two sends. Whoever can move next is drawn at random.
bool runs_to_its_end(const SimulatedSchedule& simulated, Random& random) {
  const auto stages = static_cast<int>(simulated.actions.size());
  std::vector<size_t> next(stages);
  std::vector<std::deque<Action>> queues(stages);
  const auto is_same = [](const Action& a, const Action& b) {
    return a.micro_batch == b.micro_batch && a.direction == b.direction;
  };
  const auto transfer = [&](int stage) {
    if (queues[stage].empty() || queues[stage].front().kind != Action::send) return false;
    const Action sent = queues[stage].front();
    std::deque<Action>& theirs = queues[stage + (sent.direction == kForward ? 1 : -1)];
    if (theirs.empty() || theirs.front().kind != Action::receive || !is_same(theirs.front(), sent))
      return false;
    theirs.pop_front();
    queues[stage].pop_front();
    return true;
  };
  const auto act = [&](int stage) {
    if (next[stage] == simulated.actions[stage].size()) return false;
    const Action& action = simulated.actions[stage][next[stage]];
    std::deque<Action>& queue = queues[stage];
    if (action.kind != Action::compute) {
      queue.push_back(action);
    } else if (std::ranges::count(queue, Action::send, &Action::kind) > 1 ||
               std::ranges::any_of(queue,
                                   [&](const Action& each) { return is_same(each, action); })) {
      return false;
    }
    ++next[stage];
    return true;
  };
  for (int misses = 0; misses < 2 * stages;) {
    auto choice = static_cast<int>(random.below(2 * int64_t{stages}));
    for (misses = 0;
         misses < 2 * stages && !(choice % 2 == 0 ? act(choice / 2) : transfer(choice / 2));
         ++misses)
      choice = (choice + 1) % (2 * stages);
  }
  for (int stage = 0; stage < stages; ++stage) {
    if (next[stage] < simulated.actions[stage].size() || !queues[stage].empty()) return false;
  }
  return true;
}

StageLoads even_loads(int stages) {
  StageLoads loads(stages, {StageLoad{99, 1}, StageLoad{199, 1}});
  loads.back()[kForward].sent_bytes = loads.front()[kBackward].sent_bytes = 0;
  return loads;
}

TEST(SimulatedSchedule, NeverDeadlocksWhateverTheCostsAndTheRealTiming) {
  Random random(0);
  for (int trial = 0; trial < 400; ++trial) {
    const auto stages = static_cast<int>(2 + random.below(5));
    const int64_t frozen = random.below(stages + 2) - 1;  // stages that get no gradient
    std::vector<StageLoads> loads(1 + random.below(12), even_loads(stages));
    for (StageLoads& each : loads) {
      for (int stage = 0; stage < stages; ++stage) {
        each[stage][kForward].cost = random.below(4);
        each[stage][kBackward].cost = stage >= frozen ? 1 + random.below(6) : 0;
        if (stage <= frozen) each[stage][kBackward].sent_bytes = 0;
      }
    }
    EXPECT_TRUE(runs_to_its_end(simulate_schedule(kSchedules.at(trial % 2), loads), random))
        << trial;
  }
}

TEST(SimulatedSchedule, IdlesForTheTextbooksShareAndReceivesAheadOfItsWork) {
  for (const StageSchedule schedule : kSchedules) {
    const SimulatedSchedule simulated = simulate_schedule(schedule, std::vector(16, even_loads(4)));
    EXPECT_EQ(simulated.length, (16 + 3) * 300);
    EXPECT_EQ(simulated.busy, 16 * 4 * 300);
  }
  StageLoads slow_last = even_loads(2);
  slow_last[1][kForward].cost = 150;
  const std::vector<Action> last =
      simulate_schedule(kSchedules[1], std::vector(2, slow_last)).actions[1];
  EXPECT_EQ(last[1].kind, Action::receive) << "the second arrives while the first is computed";
}

/// A rank of a pipeline whose other ranks do not exist, which is enough for planning.
struct PlannedStage : ProcessGroup, Communicator {
  PlannedStage(int stage, int stages) : Communicator(static_cast<ProcessGroup&>(*this)) {
    place_ = {stage, stages};
  }
  void start(const op::Collective& /*op*/, DType /*dtype*/, const std::byte* /*in*/,
             std::byte* /*out*/) override {}
  void finish() override {}
};

TEST(Stage, AlternatingKeepsActivationsLevelAsMicroBatchesMultiply) {
  const auto backend = make_reference_backend();
  const auto bytes = [&](int stage, StageSchedule schedule, int64_t micro_batches) {
    TrainingSettings settings = tiny("moco_v2", micro_batches, "fp64");
    settings.batch.images = 4 * micro_batches;
    settings.backbone = settings.backbone.with_image_size(32);
    PlannedStage place(stage, 3);
    return StepPlan(settings, *backend,
                    {.micro_batch_size = 4, .stages = {&place, {2, 5}, schedule}})
        .activation_bytes();
  };
  for (int stage = 0; stage < 3; ++stage) {
    EXPECT_EQ(bytes(stage, kSchedules[0], 32), bytes(stage, kSchedules[0], 8)) << stage;
    EXPECT_GT(bytes(stage, kSchedules[1], 32), 2 * bytes(stage, kSchedules[1], 8)) << stage;
  }
}

TEST(Stage, HoldsEachVariableOfTheStateOnExactlyOneRank) {
  const auto backend = make_reference_backend();
  for (const std::string& method : methods_and_variants()) {
    const TrainingSettings settings = tiny(method, 7, "fp64");
    std::map<std::string, int> holders;
    const StepPlan whole(settings, *backend);
    for (int stage = 0; stage < 3; ++stage) {
      PlannedStage place(stage, 3);
      const StepPlan part(settings, *backend, {.stages = {&place, balanced_cuts(settings, 3)}});
      for (const Variable& variable : part.variables().all()) ++holders[variable.name];
    }
    for (const Variable& variable : whole.variables().all()) {
      if (is_state(variable.region)) {
        const int expected = variable.region == Region::loss_scale ? 3 : 1;  // each scales its own
        EXPECT_EQ(holders[variable.name], expected) << method << ": " << variable.name;
      }
    }
  }
}

TEST(Recompute, SavesMemoryAndChangesNoBit) {
  for (const char* method : {"moco_v2", "swav", "supervised_frozen"}) {
    TrainingSettings settings = tiny(method, 3, "fp32");
    ResNetConfig deeper = *resnet_config(settings.backbone);
    deeper.depth = 50;
    settings.backbone = make_resnet(deeper, settings.backbone.input());
    const Trajectory plain(settings, {.micro_batch_size = 18});
    for (const Recompute policy : {Recompute::norms, Recompute::blocks})
      EXPECT_EQ(
          Trajectory(settings, {.micro_batch_size = 18, .recompute = policy}).distance_to(plain), 0)
          << method;
  }
  for (const char* method : {"mae", "dino_vit", "supervised_convnext"}) {
    const TrainingSettings settings = tiny(method, 26, "fp32");
    for (const Recompute policy : {Recompute::norms, Recompute::blocks})
      EXPECT_EQ(Trajectory(settings, {.recompute = policy}).distance_to({settings, {}}), 0)
          << method;
  }
  TrainingSettings large = tiny("moco_v2", 2, "fp64");
  large.backbone = make_resnet({.depth = 50});
  const auto bytes = [&](Recompute policy) {
    return static_cast<double>(
        StepPlan(large, *make_reference_backend(), {.recompute = policy}).activation_bytes());
  };
  EXPECT_LT(bytes(Recompute::norms), 0.75 * bytes(Recompute::none));
  EXPECT_LT(bytes(Recompute::blocks), 0.5 * bytes(Recompute::none));
}

}  // namespace
}  // namespace passl::test
