#include "train/parallel/pipeline/schedule.h"

#include <algorithm>
#include <deque>
#include <map>
#include <tuple>

#include "core/support/error.h"

namespace passl {
namespace {

/// All that a schedule is: how many forward passes a stage makes before its first backward pass.
/// After those it alternates.
std::deque<Action> turns(StageSchedule schedule, int stages_after, int64_t count, bool goes_back) {
  const bool alternates = goes_back && schedule == StageSchedule::one_forward_one_backward;
  const int64_t ahead = alternates ? stages_after + 1 : count;
  std::deque<Action> order;
  for (int64_t i = 0; i < count + ahead; ++i) {
    if (goes_back && i >= ahead) order.push_back({Action::compute, i - ahead, kBackward});
    if (i < count) order.push_back({Action::compute, i, kForward});
  }
  return order;
}

}  // namespace

Timetable make_timetable(StageSchedule schedule, const std::vector<Loads>& by_micro_batch) {
  const auto stages = static_cast<int>(by_micro_batch.front().size());
  const bool goes_back = std::ranges::any_of(
      by_micro_batch.front(), [](const auto& legs) { return legs[kBackward].cost > 0; });
  std::vector<std::deque<Action>> due(stages);
  for (int stage = 0; stage < stages; ++stage)
    due[stage] = turns(schedule, stages - 1 - stage, std::ssize(by_micro_batch), goes_back);

  using Moment = std::pair<int64_t, int>;  // a time, and -1 for work or else the sending stage
  std::vector<std::map<Moment, Action>> done(stages);
  std::map<std::tuple<int, int64_t, Leg>, int64_t> ends;  // by stage, micro-batch and leg
  std::vector<int64_t> clocks(stages);
  Timetable table;
  const auto advance = [&](int stage) {
    if (due[stage].empty()) return false;
    const auto [kind, micro_batch, leg] = due[stage].front();
    const Loads& loads = by_micro_batch[micro_batch];
    const int way = leg == kForward ? 1 : -1;
    int64_t& clock = clocks[stage];
    if (const int from = stage - way;
        from >= 0 && from < stages && loads[from][leg].sent_bytes > 0) {
      const auto arrival = ends.find({from, micro_batch, leg});
      if (arrival == ends.end()) return false;
      clock = std::max(clock, arrival->second);
    }
    clock += loads[stage][leg].cost + 1;
    table.busy += loads[stage][leg].cost + 1;
    ends[{stage, micro_batch, leg}] = clock;
    done[stage][{clock, -1}] = {Action::compute, micro_batch, leg};
    if (loads[stage][leg].sent_bytes > 0) {
      done[stage][{clock, stage}] = {Action::send, micro_batch, leg};
      done[stage + way][{clock, stage}] = {Action::receive, micro_batch, leg};
    }
    due[stage].pop_front();
    return true;
  };
  for (bool has_moved = true; std::exchange(has_moved, false);) {
    for (int stage = 0; stage < stages; ++stage) has_moved |= advance(stage);
  }

  for (int stage = 0; stage < stages; ++stage) {
    require(due[stage].empty(), "the pipeline's schedule waits for itself");
    std::vector<Action>& actions = table.actions.emplace_back();
    for (const auto& [moment, action] : done[stage]) actions.push_back(action);
  }
  table.length = std::ranges::max(clocks);
  return table;
}

}  // namespace passl
