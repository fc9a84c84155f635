#pragma once

#include "recipe/composition.h"

/// Loads the recipe that the user names, and translates it if it is one of PaddlePaddle's PASSL.
/// docs/passl.md describes the translation.
namespace passl {

/// A recipe in our keys, with its defaults and overrides applied, ready for read_recipe.
struct GivenRecipe {
  Setting recipe;
  /// One sentence for each way in which the run will differ from what PASSL would do with the file.
  std::vector<std::string> departures{};
  /// The size of the dataset that a PASSL recipe was written for. It is 0 for a recipe of ours, and
  /// when the user has named other data.
  int64_t published_images = 0;
  /// Our key for the starting weights that a PASSL recipe names. It is empty if it names none, or
  /// if one of our keys replaces them.
  std::string published_weights_key{};
};

/// Loads a file or a bundled recipe, in our keys or in PASSL's, and applies the overrides. Those of
/// a PASSL recipe may use either set of keys.
GivenRecipe assemble_recipe(const std::string& name, const std::vector<Override>& overrides);

}  // namespace passl
