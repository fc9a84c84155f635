// What a pipeline can be held to in one process. tests/ranks has its steps.
#include <deque>

#include "backends/backends.h"
#include "core/support/random.h"
#include "tests/checks/layouts.h"
#include "tests/support/files.h"
#include "train/parallel/pipeline/schedule.h"

namespace passl::test {
namespace {

constexpr std::array kSchedules{StageSchedule::one_forward_one_backward,
                                StageSchedule::all_forward_then_backward};

/// Carries a timetable out as the strictest network would: a stage's transfers go one at a time, in
/// the order started, and only when the peer is at the same one. Computing waits for its input, and
/// for all but the last two sends. Whoever can move next is drawn at random.
bool runs_to_its_end(const Timetable& table, Random& random) {
  const auto stages = static_cast<int>(table.actions.size());
  std::vector<size_t> next(stages);
  std::vector<std::deque<Action>> queues(stages);
  const auto is_same = [](const Action& a, const Action& b) {
    return a.micro_batch == b.micro_batch && a.leg == b.leg;
  };
  const auto transfer = [&](int stage) {
    if (queues[stage].empty() || queues[stage].front().kind != Action::send) return false;
    const Action sent = queues[stage].front();
    std::deque<Action>& theirs = queues[stage + (sent.leg == kForward ? 1 : -1)];
    if (theirs.empty() || theirs.front().kind != Action::receive || !is_same(theirs.front(), sent))
      return false;
    theirs.pop_front();
    queues[stage].pop_front();
    return true;
  };
  const auto act = [&](int stage) {
    if (next[stage] == table.actions[stage].size()) return false;
    const Action& action = table.actions[stage][next[stage]];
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
    if (next[stage] < table.actions[stage].size() || !queues[stage].empty()) return false;
  }
  return true;
}

Loads even_loads(int stages) {
  Loads loads(stages, {Load{99, 1}, Load{199, 1}});
  loads.back()[kForward].sent_bytes = loads.front()[kBackward].sent_bytes = 0;
  return loads;
}

TEST(Timetable, NeverDeadlocksWhateverTheCostsAndTheRealTiming) {
  Random random(0);
  for (int trial = 0; trial < 400; ++trial) {
    const auto stages = static_cast<int>(2 + random.below(5));
    const int64_t frozen = random.below(stages + 2) - 1;  // stages that get no gradient
    std::vector<Loads> loads(1 + random.below(12), even_loads(stages));
    for (Loads& each : loads) {
      for (int stage = 0; stage < stages; ++stage) {
        each[stage][kForward].cost = random.below(4);
        each[stage][kBackward].cost = stage >= frozen ? 1 + random.below(6) : 0;
        if (stage <= frozen) each[stage][kBackward].sent_bytes = 0;
      }
    }
    EXPECT_TRUE(runs_to_its_end(make_timetable(kSchedules.at(trial % 2), loads), random)) << trial;
  }
}

TEST(Timetable, IdlesForTheTextbooksShareAndReceivesAheadOfItsWork) {
  for (const StageSchedule schedule : kSchedules) {
    const Timetable table = make_timetable(schedule, std::vector(16, even_loads(4)));
    EXPECT_EQ(table.length, (16 + 3) * 300);
    EXPECT_EQ(table.busy, 16 * 4 * 300);
  }
  Loads slow_last = even_loads(2);
  slow_last[1][kForward].cost = 150;
  const std::vector<Action> last =
      make_timetable(kSchedules[1], std::vector(2, slow_last)).actions[1];
  EXPECT_EQ(last[1].kind, Action::receive) << "the second arrives while the first is computed";
}

/// One stage, to plan for.
struct Alone : ProcessGroup, Communicator {
  Alone(int stage, int stages) : Communicator(static_cast<ProcessGroup&>(*this)) {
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
    settings.backbone.image_size = 32;
    Alone place(stage, 3);
    return Trainer(settings, *backend,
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
    const Trainer whole(settings, *backend);
    for (int stage = 0; stage < 3; ++stage) {
      Alone place(stage, 3);
      const Trainer part(settings, *backend, {.stages = {&place, balanced_cuts(settings, 3)}});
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
    settings.backbone.name = "resnet50";
    const Trajectory plain(settings, {.micro_batch_size = 18});
    for (const Recompute policy : {Recompute::norms, Recompute::blocks})
      EXPECT_EQ(
          Trajectory(settings, {.micro_batch_size = 18, .recompute = policy}).distance_to(plain), 0)
          << method;
  }
  TrainingSettings large = tiny("moco_v2", 2, "fp64");
  large.backbone = {.name = "resnet50"};
  const auto bytes = [&](Recompute policy) {
    return static_cast<double>(
        Trainer(large, *make_reference_backend(), {.recompute = policy}).activation_bytes());
  };
  EXPECT_LT(bytes(Recompute::norms), 0.75 * bytes(Recompute::none));
  EXPECT_LT(bytes(Recompute::blocks), 0.5 * bytes(Recompute::none));
}

}  // namespace
}  // namespace passl::test
