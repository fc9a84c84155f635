#pragma once

#include "recipe/layers.h"
#include "recipe/recipe.h"

namespace passl::test {

inline Recipe recipe_of(const Setting& file, const std::vector<std::string>& overrides,
                        const Circumstances& circumstances) {
  std::vector<Override> parsed;
  parsed.reserve(overrides.size());
  for (const std::string& text : overrides) parsed.push_back(parse_override(text));
  return read_recipe(complete(file, parsed), circumstances);
}

/// The bundled moco.yaml with these overrides.
inline Recipe moco_with(const std::vector<std::string>& overrides,
                        const Circumstances& circumstances = {1000, 32}) {
  return recipe_of(load_recipe("moco.yaml"), overrides, circumstances);
}

}  // namespace passl::test
