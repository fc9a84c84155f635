#include "jobs/training/checkpoints/checkpoint_policy.h"

namespace passl {

bool CheckpointPolicy::is_due(int64_t step, double seconds_since_save) const {
  if (step == settings_.end_step) return false;
  if (is_postponed_) return true;
  if (settings_.interval > 0) return step % settings_.interval == 0;
  return step % settings_.steps_per_epoch == 0 || seconds_since_save > kLongestUnsavedSeconds;
}

bool CheckpointPolicy::save_or_postpone(const StepState& step) {
  is_postponed_ = !step.is_committed || !step.is_synchronized;
  return !is_postponed_;
}

}  // namespace passl
