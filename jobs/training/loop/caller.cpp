#include "jobs/training/loop/caller.h"

#include "core/support/interruption.h"
#include "jobs/launch/stop_signals.h"

namespace passl {

bool Caller::has_stop_signal() const { return hooks_.handles_signals && StopSignals::received(); }

void Caller::poll_interruption() { call_deferring(Interruption::check); }

bool Caller::report_step(const StepReport& report, Metrics logged) {
  if (!hooks_.on_step) return !deferred_;
  logged.insert({{"step", static_cast<double>(report.step)},
                 {"epoch", static_cast<double>(ceil_div(report.step, steps_per_epoch_))},
                 {"loss", report.result.loss},
                 {"lr", report.result.rate},
                 {"grad_norm", report.result.gradient_norm}});
  bool continues = false;
  call_deferring([&] { continues = hooks_.on_step(logged); });
  return continues;
}

void Caller::rethrow_deferred() const {
  if (deferred_) std::rethrow_exception(deferred_);
}

void Caller::call_deferring(const std::function<void()>& action) {
  try {
    if (!deferred_) action();
  } catch (...) {
    deferred_ = std::current_exception();
  }
}

}  // namespace passl
