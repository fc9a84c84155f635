// Checks the method in docs/adding-a-method.md, which the build copies into a header.

#include <numeric>

#include <gtest/gtest.h>

#include "backends/backends.h"
#include "manual/example_method.h"
#include "recipe/yaml.h"
#include "tests/checks/layouts.h"

namespace passl::test {
namespace {

TrainingSettings spectral() {
  Resolution resolution;
  Options options(parse_yaml("{dim: 6, radius: 2}", "example"), resolution);
  TrainingSettings settings = tiny("simclr", 7, "fp64");
  settings.method = std::make_shared<Spectral>(options, RunFacts{51, 26, 5, 16});
  return settings;
}

TEST(ManualsMethod, GivesItsFormula) {
  const TrainingSettings settings = spectral();
  const auto backend = make_reference_backend();
  Trainer trainer(settings, *backend);
  trainer.store().initialize(0);
  trainer.sample_when([](int64_t /*step*/) { return true; });
  Batch batch = random_batch(settings, 2, 0);
  batch.views[1] = batch.views[0];  // so that the watched embedding is that of both views
  const StepResult result = trainer.step(0, batch);

  const double* z = result.samples.at(1).values.data();
  double expected = 0;
  for (int i = 0; i < 26; ++i) {
    for (int j = 0; j < 26; ++j) {
      const double product = std::inner_product(z + 6 * i, z + 6 * i + 6, z + 6 * j, 0.0);
      expected += i == j ? -2 * product / 26 : product * product / (26 * 25);
    }
  }
  EXPECT_NEAR(result.loss, expected, 1e-12);
}

TEST(ManualsMethod, IsTheSameInMicroBatches) {
  EXPECT_LT(Trajectory(spectral(), {.micro_batch_size = 8}).distance_to({spectral(), {}}), 1e-9);
}

}  // namespace
}  // namespace passl::test
