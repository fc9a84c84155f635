// Compares three steps of every method with the PyTorch version in tools/oracle/methods.py.

#include <numeric>

#include "backends/backends.h"
#include "recipe/yaml.h"
#include "tests/checks/layouts.h"
#include "tests/support/files.h"
#include "tests/support/patterns.h"
#include "tests/support/recipes.h"

namespace passl::test {
namespace {

Batch patterned_batch(const TrainingSettings& settings, size_t views, int64_t step) {
  const int64_t images = settings.batch.images;
  Batch batch;
  for (size_t view = 0; view < views; ++view) {
    const int64_t side =
        view < kFullViews ? settings.backbone.input().height : settings.local_views.height;
    batch.views.push_back(patterned_view({DType::u8, {images, side, side, 3}}, 4 * step + view));
  }
  for (size_t view = 0; view < views; ++view) {
    Values boxes = pattern(fmt::format("boxes{}{}", step, view), 4 * images);
    for (size_t i = 0; i < boxes.size(); ++i) boxes[i] = boxes[i] * 0.2 + (i % 4 < 2 ? 0.2 : 0.8);
    for (size_t i = 4 * view; i < boxes.size(); i += 12) std::swap(boxes[i], boxes[i + 2]);
    batch.views.push_back(as_loaded(boxes));
  }
  Values labels(images);
  for (int64_t i = 0; i < images; ++i) labels[i] = static_cast<double>((i + step) % 3);
  batch.views.push_back(as_loaded(labels));
  return batch;
}

/// Appends a checksum-like dot product for each variable that `is_wanted`, in the order of their
/// names.
void add_digests(Trainer& trainer, const std::function<bool(const Variable&)>& is_wanted,
                 Values& digests) {
  std::map<std::string, double> by_name;
  for (const Variable& variable : trainer.variables().all()) {
    if (!is_wanted(variable)) continue;
    const std::string name = variable.name.substr(
        variable.region == Region::gradients ? variable.name.find('.') + 1 : 0);
    const Values values = trainer.store().read(variable);
    by_name[name] = std::inner_product(values.begin(), values.end(),
                                       pattern("digest" + name, std::ssize(values)).begin(), 0.0);
  }
  for (const auto& [name, digest] : by_name) digests.push_back(digest);
}

class AgainstLightlyAndPapers : public testing::TestWithParam<std::string> {};

TEST_P(AgainstLightlyAndPapers, LossGradientsAndStateAgree) {
  const SafetensorsFile oracle = fixture("methods");
  // A loss scale must change nothing that is compared here.
  const bool is_scaled = GetParam().ends_with("_scaled");
  const std::string method = GetParam().substr(0, GetParam().find("_scaled"));
  ASSERT_TRUE(oracle.metadata().contains(method + ".recipe"))
      << "add it to tools/oracle/methods.py";
  TrainingSettings settings =
      recipe_of(parse_yaml(oracle.metadata().at(method + ".recipe"), "fixture"), {}, {15}).training;
  settings.scales_loss = is_scaled;
  const auto backend = make_reference_backend();
  Trainer trainer(settings, *backend);
  trainer.store().initialize(0);
  const auto is_compared = [](const Variable& variable) {
    return is_state(variable.region) && variable.type.dtype != DType::i64 &&
           variable.region != Region::optimizer && variable.region != Region::second_moments &&
           variable.region != Region::loss_scale;
  };
  for (const Variable& variable : trainer.variables().all()) {
    const bool keeps_start =
        variable.kind == VariableKind::statistic && !method.ends_with("_continued");
    if ((is_compared(variable) && !keeps_start) || variable.region == Region::frozen_teacher)
      trainer.store().write(variable, starting_value(variable));
  }

  std::map<std::string, Values> ours;
  for (int64_t step = 0; step < 3; ++step) {
    ours["loss"].push_back(
        trainer.step(step, patterned_batch(settings, trainer.view_count(), step)).loss);
    add_digests(
        trainer, [](const Variable& variable) { return variable.region == Region::gradients; },
        ours["gradients"]);
  }
  add_digests(trainer, is_compared, ours["state"]);
  for (const auto& [part, values] : ours)
    EXPECT_LT(distance(values, values_of(oracle, fmt::format("{}.{}", method, part))), 1e-9)
        << part;
}

INSTANTIATE_TEST_SUITE_P(Methods, AgainstLightlyAndPapers,
                         testing::ValuesIn(methods_and_variants_on_resnets()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace passl::test
