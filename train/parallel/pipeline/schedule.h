#pragma once

#include <array>

#include "train/parallel/pipeline/stages.h"

/// When each stage computes, sends and receives, for one phase of a step.
namespace passl {

enum Leg : uint8_t { kForward, kBackward };

/// What one leg of one micro-batch asks of a stage.
struct Load {
  int64_t cost = 0;
  size_t sent_bytes = 0;  // to the next stage along that leg
};
/// By stage, and then by leg.
using Loads = std::vector<std::array<Load, 2>>;

struct Action {
  enum Kind : uint8_t { compute, send, receive };

  Kind kind;
  int64_t micro_batch;
  Leg leg;
};

struct Timetable {
  std::vector<std::vector<Action>> actions;  // by stage
  int64_t length = 0;                        // in units of cost
  int64_t busy = 0;                          // of all stages together
};

/// Plays the schedule through on paper, and lists every action by the time at which it ends there.
/// That is one order for all stages, in which nothing waits for anything later, so no real timing
/// can make them deadlock. It also starts each receive before the work that can hide it.
Timetable make_timetable(StageSchedule schedule, const std::vector<Loads>& by_micro_batch);

}  // namespace passl
