#include "train/optimizer/schedule.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

namespace passl {
namespace {

Schedule read_step_decay(Options& options, Clock clock) {
  const auto epochs = static_cast<double>(clock.epochs);
  std::vector<int64_t> milestones;
  for (const double epoch :
       options.numbers("milestones", 0, {0, 1e9},
                       {{epochs * 6 / 10, epochs * 8 / 10}, "60% and 80% of the epochs"})) {
    milestones.push_back(clock.steps_in(epoch));
  }
  return [milestones, gamma = options.number("gamma", kFraction, {0.1})](int64_t step) {
    return std::pow(gamma, std::ranges::count_if(milestones, [&](int64_t m) { return step >= m; }));
  };
}

}  // namespace

Schedule read_schedule(Options options, double peak, Clock clock) {
  const std::string name = options.choice("name", {"cosine", "step", "constant"}, {"cosine"});
  // Without the key there is no warm-up, and no decision to announce. Only a written `auto` gets a
  // length that is fitted to the run.
  const Default<double> fitted{std::min(10.0, static_cast<double>(clock.epochs) / 10),
                               "a tenth of the epochs, at most 10"};
  const double warmup_epochs =
      options.number("warmup_epochs", kNonNegative,
                     options.is_auto("warmup_epochs") ? fitted : Default<double>{0});
  if (warmup_epochs > static_cast<double>(clock.epochs)) {
    options.refuse("warmup_epochs", fmt::format("it must be at most epochs ({})", clock.epochs));
  }
  const int64_t warmup = clock.steps_in(warmup_epochs);
  const std::optional<double> first = options.optional_number("warmup_start", kFraction);

  Schedule decay = [](int64_t /*step*/) { return 1.0; };
  if (name == "step") {
    decay = read_step_decay(options, clock);
  } else {
    for (const char* key : {"milestones", "gamma"}) options.unused(key, "the schedule is " + name);
  }
  if (name == "cosine") {
    const double last = options.number("final", kFraction, {0});
    const int64_t end = clock.steps_in(
        options.optional_number("end_epoch", {warmup_epochs, 1e9, true}).value_or(clock.epochs));
    decay = [warmup, fall = Ramp{1, last, end - warmup}](int64_t step) {
      return fall(step - warmup);
    };
  } else {
    for (const char* key : {"final", "end_epoch"}) options.unused(key, "the schedule is " + name);
  }
  // After the warm-up, the rate changes once in this many steps.
  const int64_t interval =
      options.choice("every", {"step", "epoch"}, {"step"}) == "step" ? 1 : clock.steps_per_epoch;
  return [=](int64_t step) {
    if (step >= warmup) return peak * decay(std::max(warmup, step / interval * interval));
    if (first) return peak * Ramp{*first, 1, warmup, Ramp::linear}(step);
    return peak * (static_cast<double>(step + 1) / static_cast<double>(warmup));
  };
}

}  // namespace passl
