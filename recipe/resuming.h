#pragma once

#include <string>
#include <vector>

#include "recipe/recipe.h"

/// Compares a recipe with that of the run which it is to continue, or with that of another rank.
namespace passl {

/// Returns the resolved recipe without its layout keys, which is what a checkpoint stores.
Setting without_layout(const Recipe& recipe);

/// `recipe` is the result of reading `given`. Each value that it chose automatically is replaced in
/// `given` by the value that the earlier run saved, so that another machine or another release
/// continues the same run. Layout keys are left to be chosen again.
Setting with_saved_choices(Setting given, const Recipe& recipe, const Setting& saved);

/// Returns one "key is X, but was Y" for each setting that would change the saved run's result.
/// Layout keys do not count, and neither do the paths of files, which may move.
std::vector<std::string> differences(const Recipe& recipe, const Setting& saved);

/// Compares a rank's resolved recipe with rank 0's, in the same form as `differences`. Ranks must
/// share the layout too, except for the few keys that concern only a rank's own machine.
std::vector<std::string> differences_between_ranks(const Setting& resolved, Setting rank_zero);

}  // namespace passl
