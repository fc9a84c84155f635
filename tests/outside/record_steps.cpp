// passl_record_steps FOLDER RECIPE [KEY=VALUE...]
//
// Takes three steps on noise in fp64, and writes all that another program needs to take the same:
// the state before and after, and each step's views, labels, random draws and results.

#include <fmt/core.h>

#include "backends/backends.h"
#include "recipe/composition.h"
#include "recipe/recipe.h"
#include "tests/checks/steps.h"
#include "weights/checkpoint.h"

int main(int argc, char** argv) {
  using namespace passl;
  constexpr int64_t kSteps = 3;
  const std::vector<std::string> words(argv + 1, argv + argc);
  const std::filesystem::path folder = words.at(0);
  std::vector<Override> overrides{parse_override("precision=fp64")};
  for (const std::string& word : std::span(words).subspan(2))
    overrides.push_back(parse_override(word));
  const Setting given = complete(load_recipe(words.at(1)), overrides);
  const int64_t images =
      std::stoll(given.child("batch_size")->value);  // so that a step is an epoch
  const TrainingSettings settings = read_recipe(given, {.images = images}).training;

  const auto backend = make_reference_backend();
  Trainer trainer(settings, *backend);
  test::initialize(trainer);
  save_state(folder / "start.safetensors", trainer.store(), 0, {});

  std::vector<TensorToWrite> record;
  for (int64_t step = 0; step < kSteps; ++step) {
    const auto keep = [&](const std::string& name, const Shape& shape,
                          const std::vector<double>& values) {
      record.push_back({fmt::format("{}.{}", step, name), {DType::f64, shape}, [=] {
                          return encode(values, DType::f64);
                        }});
    };
    const StepResult result =
        trainer.step(step, test::random_batch(settings, trainer.view_count(), step));
    keep("results", {3}, {result.loss, result.gradient_norm, result.rate});
    for (const Variable* variable : trainer.variables().in(Region::exchange)) {
      const std::string& name = variable->name;
      if (name.starts_with("view.") || name.starts_with("drawn.") || name == "labels")
        keep(name, variable->type.shape, trainer.store().read(*variable));
    }
  }
  write_safetensors(folder / "steps.safetensors", record, {});
  save_state(folder / "end.safetensors", trainer.store(), kSteps, {});
}
