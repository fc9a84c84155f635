#pragma once

#include <string>

#include "jobs/training/run_context.h"
#include "train/loop.h"

/// Watches for skipped steps. The trainer skips a step, and changes no state, when the step's loss,
/// gradient or statistics are not finite.
namespace passl {

/// Warns of each skipped step with its cause, and decides when the run has diverged. All ranks see
/// the same steps as skipped, so all reach the same decision.
class FaultGuard {
 public:
  explicit FaultGuard(const RunContext& context) : context_(context) {}

  /// All ranks must call it for every step.
  void observe(const StepReport& report);

  /// Whether the last step was skipped. The next should then be synchronised, because a fault can
  /// be diagnosed only before a later step overwrites the evidence.
  bool is_skipping() const { return skipped_in_a_row_ > 0; }
  /// Whether so many steps in a row were skipped that the run must end.
  bool has_diverged() const { return has_diverged_; }
  int64_t skipped_steps() const { return skipped_steps_; }

  /// After the last step, throws SharedFailure if the weights are not worth saving.
  void throw_if_diverged() const;

 private:
  void diagnose();

  RunContext context_;
  int64_t skipped_steps_ = 0;
  int skipped_in_a_row_ = 0;
  bool has_diverged_ = false;
  bool has_overflowed_ = false;  // the last skipped step only had too high a loss scale
  std::string fault_ = "its loss, gradient or a statistic";  // what was not finite
};

}  // namespace passl
