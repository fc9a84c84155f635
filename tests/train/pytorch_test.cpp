// Three steps of each method against PyTorch's, from tools/oracle.

#include "backends/backends.h"
#include "eval/features/encoder.h"
#include "recipe/yaml.h"
#include "tests/support/files.h"
#include "tests/support/patterns.h"
#include "tests/support/recipes.h"
#include "train/trainer.h"
#include "weights/checkpoint.h"

namespace passl::test {
namespace {

constexpr double kTolerance = 1e-9;

class AgainstPyTorch : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    Trainer trainer(settings, *backend);
    Store& store = trainer.store();
    store.initialize(0);
    for (const Variable& variable : trainer.variables().all()) {
      const Variable& origin =
          variable.region == Region::teacher ? *variable.init.source : variable;
      if (origin.region == Region::parameters || origin.name == "queue") {
        store.write(variable, values_of(pytorch, "start." + origin.name));
      }
    }
    for (int64_t step = 0; step < 3; ++step) {
      const StepResult result = trainer.step(
          step, {{patterned_view(input, 2 * step), patterned_view(input, 2 * step + 1)}, {}});
      losses.push_back(result.loss);
      norms.push_back(result.gradient_norm);
    }
    save_state(scratch / "state", store, 3, {});
    save_backbone(scratch / "backbone", store, 3, {});
  }

  static Recipe recipe_in(const SafetensorsFile& file) {
    const Setting given = parse_yaml(file.metadata().at("recipe"), "fixture");
    const int64_t images = 2 * std::stoll(given.child("batch_size")->value) - 1;  // a step an epoch
    return recipe_of(given, {}, {images});
  }

  Scratch scratch;
  SafetensorsFile pytorch = fixture(GetParam());
  TrainingSettings settings = recipe_in(pytorch).training;
  TensorType input = settings.backbone.input_type(settings.batch.images);
  std::unique_ptr<Backend> backend = make_reference_backend();
  std::vector<double> losses;
  std::vector<double> norms;
};

TEST_P(AgainstPyTorch, LossWeightsTeacherStatisticsAndQueueAgree) {
  EXPECT_LT(distance(losses, values_of(pytorch, "loss")), kTolerance);
  const std::vector<double> their_norms = values_of(pytorch, "grad_norm");
  for (size_t i = 0; i < norms.size(); ++i) EXPECT_NEAR(norms[i] / their_norms[i], 1, kTolerance);

  const SafetensorsFile ours(scratch / "state");
  int compared = 0;
  for (const std::string& name : ours.names()) {
    if (name.starts_with("velocity.") || name == "queue.position") continue;
    ASSERT_EQ(ours.type(name), pytorch.type("end." + name)) << name;
    EXPECT_LT(distance(values_of(ours, name), values_of(pytorch, "end." + name)), kTolerance)
        << name;
    ++compared;
  }
  EXPECT_GT(compared, 100);
}

TEST_P(AgainstPyTorch, TheBackboneFileIsTorchvisionsStateDict) {
  const SafetensorsFile ours(scratch / "backbone");
  const std::string prefix = "end.backbone.";
  std::vector<std::string> their_names;
  for (const std::string& name : pytorch.names()) {
    if (name.starts_with(prefix)) their_names.push_back(name.substr(prefix.size()));
  }
  ASSERT_EQ(ours.names(), their_names);
  for (const std::string& name : their_names) {
    const TensorType theirs = pytorch.type(prefix + name);
    const DType dtype = theirs.dtype == DType::i64 ? DType::i64 : DType::f32;
    EXPECT_EQ(ours.type(name), (TensorType{dtype, theirs.shape})) << name;
    EXPECT_LT(distance(values_of(ours, name), values_of(pytorch, prefix + name)), 1e-5) << name;
  }
}

TEST_P(AgainstPyTorch, FrozenFeaturesAgreeFromEitherFile) {
  const auto cpu = make_cpu_backend();
  for (const char* file : {"state", "backbone"}) {
    Encoder encoder(settings.backbone, Precision::fp32, settings.batch.images, *cpu);
    Checkpoint(scratch / file).restore(encoder.store());
    std::vector<double> features;
    encoder.embed({{patterned_view(input, 0)}, std::vector<int64_t>(settings.batch.images)},
                  [&](int64_t /*sample*/, std::span<const float> row) {
                    features.insert(features.end(), row.begin(), row.end());
                  });
    EXPECT_LT(distance(features, values_of(pytorch, "features")), 1e-4) << file;
  }
}

INSTANTIATE_TEST_SUITE_P(Methods, AgainstPyTorch,
                         testing::Values("moco_basic", "moco_bottleneck", "simclr", "byol"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace passl::test
