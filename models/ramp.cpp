#include "models/ramp.h"

#include <cmath>
#include <numbers>

namespace passl {

int64_t Clock::steps_in(double some_epochs) const {
  return std::llround(some_epochs * static_cast<double>(steps_per_epoch));
}

double Ramp::operator()(int64_t step) const {
  if (step >= steps) return end;
  const auto done = static_cast<double>(step);
  const auto length = static_cast<double>(steps);
  const double left =
      curve == linear ? 1 - done / length : (1 + std::cos(std::numbers::pi * done / length)) / 2;
  return end + (start - end) * left;
}

Ramp read_ramp(Options& options, std::string_view key, Range range, double fallback, Clock clock) {
  if (!options.is_map(key)) return {options.number(key, range, {fallback})};
  Options ramp = options.section(key);
  if (!ramp.is_set("start") || !ramp.is_set("end"))
    options.refuse(key, "a ramp needs both ends, as in {start: 0.04, end: 0.4}");
  return {.start = ramp.number("start", range, {fallback}),
          .end = ramp.number("end", range, {fallback}),
          .steps = clock.steps_in(ramp.number(
              "epochs", {0, 1e9}, {static_cast<double>(clock.epochs), "the whole run"})),
          .curve = ramp.pick("curve", {"cosine", "linear"}, Ramp::cosine)};
}

}  // namespace passl
