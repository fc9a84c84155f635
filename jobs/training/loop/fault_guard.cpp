#include "jobs/training/loop/fault_guard.h"

#include <algorithm>

#include <fmt/core.h>

#include "jobs/launch/failures.h"
#include "jobs/output/console.h"

namespace passl {
namespace {

constexpr int kMostSkippedInARow = 10;

}  // namespace

void FaultGuard::observe(const StepReport& report) {
  if (report.result.committed) {
    skipped_in_a_row_ = 0;
    return;
  }
  if (report.is_synchronized) diagnose();
  has_overflowed_ = report.result.overflowed();
  if (has_overflowed_) {
    console::warn(fmt::format(
        "step {} was skipped, because its gradient overflowed. The loss scale is now {}",
        report.step, report.result.loss_scale));
  } else {
    console::warn(
        fmt::format("step {} changed nothing, because {} was not finite", report.step, fault_));
  }
  ++skipped_steps_;
  if (++skipped_in_a_row_ == kMostSkippedInARow) has_diverged_ = true;
}

// A value that is not finite spreads to later pipeline stages and to every gradient. So the cause
// is what the lowest rank names, among the ranks that name more than the gradient.
void FaultGuard::diagnose() {
  const std::vector<std::string> found =
      context_.process_group.all_gather(context_.trainer.diagnose(), "the search for a fault");
  const auto specific =
      std::ranges::find_if(found, [](const std::string& each) { return each != kFaultyGradient; });
  fault_ = specific != found.end() ? *specific : kFaultyGradient;
}

void FaultGuard::throw_if_diverged() const {
  // One skipped step at the end may be a bad batch. Several mean bad weights, unless the loss scale
  // was merely too high.
  const bool ends_badly = skipped_in_a_row_ > 1 && !has_overflowed_;
  if (!has_diverged_ && !ends_badly) return;
  throw SharedFailure(fmt::format(
      "the run has diverged: in its last {} steps {} was not finite, so nothing more is saved. "
      "Start again in another --output, with a lower optimizer.lr, or with schedule.warmup_epochs "
      "or optimizer.clip_grad_norm.{}",
      skipped_in_a_row_, fault_,
      context_.recipe().training.precision == Precision::fp16
          ? " Or its activations are too large for fp16: try -o precision=fp32."
          : ""));
}

}  // namespace passl
