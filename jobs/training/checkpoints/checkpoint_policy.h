#pragma once

#include <cstdint>

/// Decides when a run saves between its steps. It does no I/O and reads no clock.
namespace passl {

class CheckpointPolicy {
 public:
  /// With no interval in the recipe, a run also saves once it has gone this long without a save.
  static constexpr double kLongestUnsavedSeconds = 30 * 60;

  struct Settings {
    int64_t interval = 0;  // in steps; 0 saves after each epoch, and by the clock
    int64_t steps_per_epoch = 1;
    int64_t end_step = 0;
  };

  /// The facts about a finished step that decide whether its state can be saved.
  struct StepState {
    bool is_committed = false;     // the step was not skipped, so the weights gave finite values
    bool is_synchronized = false;  // no later step has begun to change the state
  };

  explicit CheckpointPolicy(const Settings& settings) : settings_(settings) {}

  /// Whether this rank asks for a save after `step`, which is counted from 1. It never asks at the
  /// last step, since the end of the run saves anyway.
  bool is_due(int64_t step, double seconds_since_save) const;

  /// Call this when the ranks have agreed to save. It returns whether the save can be made now. If
  /// not, the save is postponed, and is due at every step until it has been made.
  bool save_or_postpone(const StepState& step);

 private:
  Settings settings_;
  bool is_postponed_ = false;
};

}  // namespace passl
