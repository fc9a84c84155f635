#pragma once

#include "recipe/composition.h"
#include "recipe/recipe.h"

/// Reads recipes in tests, with overrides written as on the command line.
namespace passl::test {

inline Recipe recipe_of(const Setting& file, const std::vector<std::string>& overrides,
                        const Circumstances& circumstances) {
  std::vector<Override> parsed;
  parsed.reserve(overrides.size());
  for (const std::string& text : overrides) parsed.push_back(parse_override(text));
  return read_recipe(complete(file, parsed), circumstances);
}

/// Reads the bundled moco.yaml with these overrides.
inline Recipe moco_with(const std::vector<std::string>& overrides,
                        const Circumstances& circumstances = {.images = 1000, .typical_side = 32}) {
  return recipe_of(load_recipe("moco.yaml"), overrides, circumstances);
}

}  // namespace passl::test
