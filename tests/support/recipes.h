#pragma once

#include "recipe/composition.h"
#include "recipe/recipe.h"
#include "recipe/yaml.h"

/// Reads recipes in tests, with overrides written as on the command line.
namespace passl::test {

/// Stands for any teacher: a ViT of two narrow blocks, with its own size and normalisation. The
/// test must fill Region::frozen_teacher.
inline TeacherModel tiny_teacher(const std::string& /*name*/) {
  Resolution resolution;
  const Options backbone(
      parse_yaml("{name: vit_tiny, patch_size: 4, width: 8, depth: 2, heads: 2}", "teacher"),
      resolution);
  return {.backbone = read_backbone(
              backbone, {.height = 12, .normalization = {{0.3, 0.5, 0.4}, {0.2, 0.4, 0.3}}}),
          .checksum = "tiny"};
}

inline Recipe recipe_of(const Setting& file, const std::vector<std::string>& overrides,
                        Circumstances circumstances) {
  circumstances.open_teacher = tiny_teacher;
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
