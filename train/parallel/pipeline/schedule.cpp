#include "train/parallel/pipeline/schedule.h"

#include <algorithm>
#include <deque>
#include <map>
#include <tuple>
#include <utility>

#include "core/support/error.h"

namespace passl {
namespace {

/// Lists one stage's computations for `count` micro-batches. Schedules differ only in how many
/// forward passes come before the first backward pass. After those, the stage alternates.
std::deque<Action> compute_order(StageSchedule schedule, int stages_after, int64_t count,
                                 bool has_backward) {
  const bool alternates = has_backward && schedule == StageSchedule::one_forward_one_backward;
  const int64_t ahead = alternates ? stages_after + 1 : count;
  std::deque<Action> order;
  for (int64_t i = 0; i < count + ahead; ++i) {
    if (has_backward && i >= ahead) order.push_back({Action::compute, i - ahead, kBackward});
    if (i < count) order.push_back({Action::compute, i, kForward});
  }
  return order;
}

}  // namespace

SimulatedSchedule simulate_schedule(StageSchedule schedule,
                                    const std::vector<StageLoads>& by_micro_batch) {
  const auto stages = static_cast<int>(by_micro_batch.front().size());
  const bool has_backward = std::ranges::any_of(by_micro_batch.front(), [](const auto& directions) {
    return directions[kBackward].cost > 0;
  });
  std::vector<std::deque<Action>> pending(stages);
  for (int stage = 0; stage < stages; ++stage)
    pending[stage] =
        compute_order(schedule, stages - 1 - stage, std::ssize(by_micro_batch), has_backward);

  // A moment is a time and a tie-breaker. Computations come first, and then transfers in the order
  // of their senders, so that both ends of a transfer put it at the same place.
  using Moment = std::pair<int64_t, int>;
  constexpr int kComputation = -1;
  std::vector<std::map<Moment, Action>> timeline(stages);
  std::map<std::tuple<int, int64_t, Direction>, int64_t>
      end_times;  // keyed by stage, micro-batch, direction
  std::vector<int64_t> clocks(stages);
  SimulatedSchedule simulated;
  // Runs a stage's next computation if its input has been sent, and returns whether it did.
  const auto advance = [&](int stage) {
    if (pending[stage].empty()) return false;
    const auto [kind, micro_batch, direction] = pending[stage].front();
    const StageLoads& loads = by_micro_batch[micro_batch];
    const int stride = stage_stride(direction);
    int64_t& clock = clocks[stage];
    if (const int from = stage - stride;
        from >= 0 && from < stages && loads[from][direction].sent_bytes > 0) {
      const auto arrival = end_times.find({from, micro_batch, direction});
      if (arrival == end_times.end()) return false;
      clock = std::max(clock, arrival->second);
    }
    // The 1 gives every computation a moment of its own, even one that costs nothing.
    clock += loads[stage][direction].cost + 1;
    simulated.busy += loads[stage][direction].cost + 1;
    end_times[{stage, micro_batch, direction}] = clock;
    timeline[stage][{clock, kComputation}] = {Action::compute, micro_batch, direction};
    if (loads[stage][direction].sent_bytes > 0) {
      timeline[stage][{clock, stage}] = {Action::send, micro_batch, direction};
      timeline[stage + stride][{clock, stage}] = {Action::receive, micro_batch, direction};
    }
    pending[stage].pop_front();
    return true;
  };
  for (bool has_moved = true; std::exchange(has_moved, false);) {
    for (int stage = 0; stage < stages; ++stage) has_moved |= advance(stage);
  }

  for (int stage = 0; stage < stages; ++stage) {
    require(pending[stage].empty(), "the pipeline's schedule waits for itself");
    std::vector<Action>& actions = simulated.actions.emplace_back();
    for (const auto& [moment, action] : timeline[stage]) actions.push_back(action);
  }
  simulated.length = std::ranges::max(clocks);
  return simulated;
}

}  // namespace passl
