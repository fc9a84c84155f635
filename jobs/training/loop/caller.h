#pragma once

#include <exception>
#include <functional>

#include "jobs/train.h"
#include "train/loop.h"

/// The loop's link to the program that started the run.
namespace passl {

/// Passes steps to the caller's `on_step`, and collects the caller's requests to stop: a signal, a
/// false result, or an exception. An exception is deferred, so that the run can save before it
/// ends.
class Caller {
 public:
  /// `hooks` must outlive this object.
  Caller(const TrainHooks& hooks, int64_t steps_per_epoch)
      : hooks_(hooks), steps_per_epoch_(steps_per_epoch) {}

  /// Whether this process has received a signal that the run handles.
  bool has_stop_signal() const;
  /// Polls the caller's Interruption, if it has one, and defers what that throws.
  void poll_interruption();
  /// Shows the caller a step, and returns whether the caller wants another. `logged` is the step's
  /// line of metrics.jsonl, and is empty if the step was not logged.
  bool report_step(const StepReport& report, Metrics logged);
  /// Throws the deferred exception, if there is one.
  void rethrow_deferred() const;

 private:
  /// Runs `action` and keeps what it throws. After one exception, no further action is run.
  void call_deferring(const std::function<void()>& action);

  const TrainHooks& hooks_;
  int64_t steps_per_epoch_;
  std::exception_ptr deferred_;
};

}  // namespace passl
