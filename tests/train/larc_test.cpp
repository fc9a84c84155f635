// LARC against the definition in NVIDIA's Apex, which is applied here to each tensor by itself.

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "backends/backends.h"
#include "tests/checks/steps.h"
#include "tests/support/files.h"

namespace passl::test {
namespace {

class Larc : public testing::TestWithParam<bool> {
 protected:
  static constexpr double kTrust = 0.02;
  static constexpr double kDecay = 0.1;

  static double length(std::span<const double> values) {
    return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
  }

  /// Apex changes the gradient, and then leaves the step to SGD without a decay.
  void step_as_apex(std::span<const double> gradient, double rate, Values& weights,
                    Values& velocity) {
    const double w = length(weights);
    const double g = length(gradient);
    const bool adapts = w != 0 && g != 0;
    double local = kTrust * w / (g + kDecay * w + 1e-3);
    ++cases[w == 0 ? "no weight" : (g == 0 ? "no gradient" : (local < rate ? "low" : "high"))];
    if (GetParam()) local = std::min(local / rate, 1.0);
    velocity.resize(weights.size());
    for (size_t i = 0; i < weights.size(); ++i) {
      velocity[i] =
          0.9 * velocity[i] + (adapts ? local * (gradient[i] + kDecay * weights[i]) : gradient[i]);
      weights[i] -= rate * velocity[i];
    }
  }

  std::map<std::string, int> cases;
};

TEST_P(Larc, TakesApexsSteps) {
  // A block whose last scale is 0 gives its other layers no gradient at first.
  const TrainingSettings settings = settings_from(
      fmt::format("{{method: {{name: supervised, classes: 4}}, backbone: {{width: 2, "
                  "zero_init_residual: true}}, optimizer: {{name: larc, trust_coefficient: {}, "
                  "weight_decay: {}, epsilon: 1e-3, clip_trust: {}}}}}",
                  kTrust, kDecay, GetParam()),
      16, {4, 1}, Precision::fp64);
  const std::unique_ptr<Backend> backend = make_reference_backend();
  Trainer trainer(settings, *backend);
  initialize(trainer);
  const std::vector<const Variable*> parameters = trainer.variables().global(Region::parameters);
  std::map<const Variable*, Values> weights;
  std::map<const Variable*, Values> velocities;
  for (const Variable* each : parameters) weights[each] = trainer.store().read(*each);

  for (int64_t step = 0; step < 3; ++step) {
    const Outcome outcome(trainer, settings, step);
    std::span<const double> rest = outcome.gradient;
    for (const Variable* each : parameters) {
      step_as_apex(rest.first(weights[each].size()), settings.rate(step), weights[each],
                   velocities[each]);
      rest = rest.subspan(weights[each].size());
      ASSERT_LT(distance(trainer.store().read(*each), weights[each]), 1e-12) << each->name;
    }
  }
  EXPECT_EQ(cases.size(), 4) << testing::PrintToString(cases);
}

INSTANTIATE_TEST_SUITE_P(WithAndWithoutClipping, Larc, testing::Bool());

}  // namespace
}  // namespace passl::test
