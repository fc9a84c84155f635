#include "jobs/training/setup/starting_state.h"

#include <fmt/core.h>

#include "core/support/error.h"
#include "jobs/datasets/recipe_data.h"
#include "jobs/inference/model_metadata.h"
#include "jobs/output/console.h"

namespace passl {
namespace {

/// The tensors' shapes cannot show whether a stem is pooled.
void check_stem(const WeightFile& file, const Backbone& backbone) {
  if (!is_ours(file.metadata)) return;
  const Stem saved = model_card(Checkpoint(file.path)).backbone.stem;
  if (saved == backbone.stem) return;
  reject("{} was trained with another stem. Add -o backbone.stem={}.", file.path.string(),
         saved == Stem::unpooled ? "unpooled" : "imagenet");
}

}  // namespace

StartingState::StartingState(const RunSetup& setup, const Variables& variables) : setup_(setup) {
  if (setup.checkpoint) return;
  const auto open = [&](const std::string& path, StartingWeights::Extent extent) {
    if (path.empty()) return;
    const StartingWeights& found = weights_.emplace_back(find_checkpoint(path), extent, variables);
    console::say("start:  " + found.summary());
    check_stem(found.file(), setup.recipe.training.backbone);
    const Metadata& saved = found.file().metadata;
    if (extent == StartingWeights::whole_model && saved.contains("classes") &&
        saved.at("classes") != class_names(*setup.dataset)) {
      reject(
          "the classifier in {} learnt other classes than data.train has. Name the data that it "
          "was trained on, or use --pretrained.",
          path);
    }
  };
  open(setup.recipe.pretrained, StartingWeights::backbone);
  open(setup.recipe.load, StartingWeights::whole_model);
  if (weights_.empty() && setup.recipe.training.backbone.frozen_stages >= 0) {
    console::warn("the frozen stages keep their random weights. Pass --pretrained FILE");
  }
}

void StartingState::fill(Store& store) const {
  if (setup_.checkpoint) return setup_.checkpoint->restore(store);
  store.initialize(setup_.recipe.seed);
  for (const StartingWeights& weights : weights_) weights.write_to(store);
}

}  // namespace passl
