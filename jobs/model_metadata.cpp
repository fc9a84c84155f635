#include "jobs/model_metadata.h"

#include <fmt/core.h>

#include "jobs/json.h"
#include "recipe/yaml.h"

namespace passl {

Metadata model_metadata(const Recipe& recipe) {
  JsonObject preprocessing;
  preprocessing.text("channels", "RGB");
  for (const std::string key : {"image_size", "mean", "std", "preprocess"}) {
    preprocessing.setting(key, *recipe.resolved.find("data." + key));
  }
  return {{"architecture", to_json(*recipe.resolved.find("backbone"))},
          {"preprocessing", preprocessing.str()},
          {"seed", std::to_string(recipe.seed)}};
}

ModelCard model_card(const Checkpoint& checkpoint) {
  const std::string sections =
      fmt::format("{{backbone: {}, data: {}}}", checkpoint.metadata("architecture"),
                  checkpoint.metadata("preprocessing"));
  return read_model_card(parse_yaml(sections, checkpoint.path().string(), false));
}

}  // namespace passl
