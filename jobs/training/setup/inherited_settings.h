#pragma once

#include <optional>
#include <vector>

#include "jobs/training/setup/starting_model.h"
#include "recipe/recipe.h"

/// A run that starts from a file of weights takes its settings from them: every key of the
/// backbone's structure and of its preprocessing that the user did not set.
namespace passl {

/// Opens the recipe's `load` model, or else its `pretrained` one. The result is empty if there is
/// neither, or if the run reads images as the first release did, which inherited nothing.
std::optional<StartingModel> open_weights_to_inherit(const Recipe& recipe);

/// Opens the recipe's weights and returns their keys. The result is null if there are no weights.
Setting settings_of_weights(const Recipe& recipe);

/// Adds the keys in `weights` that the user did not set to `given`, and returns a decision for
/// each. `channels` is the number that the images have. If the weights are for other channels,
/// their keys about pixel values are not taken.
std::vector<Decision> inherit_settings(const Setting& weights, int channels, Setting& given);

}  // namespace passl
