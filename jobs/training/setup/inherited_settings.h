#pragma once

#include "recipe/recipe.h"

/// Weights bring their settings: a run that starts from them takes every key of the backbone and of
/// its preprocessing that the user did not set.
namespace passl {

/// The `backbone` and `data` keys that the recipe's `load` or `pretrained` file has, or implies.
/// Null if it has neither.
Setting settings_of_weights(const Recipe& recipe);

/// Adds them to `given`, and returns what it took. `channels` is what the images have. If the
/// weights have others, their keys about pixel values do not apply.
std::vector<Decision> inherit_settings(const Setting& weights, int channels, Setting& given);

}  // namespace passl
