#include "jobs/training/setup/starting_state.h"

#include <fmt/core.h>

#include "core/support/error.h"
#include "jobs/datasets/recipe_data.h"
#include "jobs/inference/model_metadata.h"
#include "jobs/output/console.h"

namespace passl {

StartingState::StartingState(const RunSetup& setup, const Variables& variables) : setup_(setup) {
  if (setup.resume) return;
  const StartSettings& start = setup.recipe.start;
  if (!start.pretrained.empty())
    add_weights(start.pretrained, StartingWeights::backbone, variables);
  if (!start.load.empty()) add_weights(start.load, StartingWeights::whole_model, variables);
  if (weights_.empty() && setup.recipe.training.backbone.has_fixed_weights())
    console::warn("the frozen layers keep their random weights. Pass --pretrained FILE");
}

void StartingState::add_weights(const std::string& path, StartingWeights::Extent extent,
                                const Variables& variables) {
  const std::optional<StartingModel>& open = setup_.weights;
  const Setting& recipe = setup_.recipe.resolved;
  StartingModel model = open && open->name == path ? *open : open_starting_model(path, recipe);
  if (extent == StartingWeights::backbone) model = with_pooling_of(recipe, std::move(model));
  const StartingWeights& weights = weights_.emplace_back(model.tensors, extent, variables);
  console::say("start:  " + weights.summary());
  const WeightFile& file = weights.file();
  // Two architectures may have tensors of the same shapes, but most models say which they are.
  if (model.states_settings) check_same_structure(file.path.string(), model.settings, recipe);
  if (extent == StartingWeights::whole_model && file.metadata.contains("classes") &&
      file.metadata.at("classes") != class_names(*setup_.dataset)) {
    reject(
        "the classifier in {} learnt other classes than data.train has. Name the data that it "
        "was trained on, or use --pretrained.",
        path);
  }
}

void StartingState::fill(Store& store) const {
  if (const FrozenTeacher* teacher = setup_.recipe.training.method->frozen_teacher())
    teacher->model().load(store);
  if (const std::optional<ResumePoint>& resume = setup_.resume)
    return resume->checkpoint.restore(store);
  store.initialize(setup_.recipe.seed);
  for (const StartingWeights& weights : weights_) weights.write_to(store);
}

}  // namespace passl
