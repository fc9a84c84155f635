// When each pipeline stage computes, sends and receives, during one phase of a step.
#pragma once

#include <array>
#include <vector>

#include "train/parallel/pipeline/stages.h"

namespace passl {

enum Direction : uint8_t { kForward, kBackward };

/// What must be added to a stage's number to get the next stage in a direction.
constexpr int stage_stride(Direction direction) { return direction == kForward ? 1 : -1; }

/// What one micro-batch's forward or backward pass asks of a stage.
struct StageLoad {
  int64_t cost = 0;       // as cost_of estimates it
  size_t sent_bytes = 0;  // to the next stage in that direction
};
/// One micro-batch's loads, indexed by stage and then by direction.
using StageLoads = std::vector<std::array<StageLoad, 2>>;

struct Action {
  enum Kind : uint8_t { compute, send, receive };

  Kind kind;
  int64_t micro_batch;
  Direction direction;
};

struct SimulatedSchedule {
  /// Each stage's actions, in the order in which it starts them.
  std::vector<std::vector<Action>> actions;
  /// The time at which the last stage finishes, in the units of StageLoad::cost.
  int64_t length = 0;
  /// The time spent computing, summed over the stages.
  int64_t busy = 0;
};

/// Simulates the pipeline with the estimated costs, and orders all actions by the time at which
/// they end there. That is one order for all stages, in which each action depends only on earlier
/// ones, so no real timing can make the stages deadlock. It also starts each receive before the
/// computation that can overlap with it.
SimulatedSchedule simulate_schedule(StageSchedule schedule,
                                    const std::vector<StageLoads>& by_micro_batch);

}  // namespace passl
