#include "jobs/model_metadata.h"

#include <fmt/core.h>

#include "jobs/json.h"
#include "recipe/layers.h"
#include "recipe/yaml.h"

namespace passl {

Metadata model_metadata(const Recipe& recipe) {
  const PixelFormat& pixels = recipe.preprocess.pixels();
  JsonObject preprocessing;
  pixels.channels == kImageChannels ? preprocessing.text("channels", "RGB")
                                    : preprocessing.integer("channels", pixels.channels);
  std::vector<std::string> keys{"image_size", "mean", "std", "preprocess"};
  if (pixels.is_deep) keys.emplace_back("depth");
  if (pixels.range) keys.emplace_back("range");
  if (recipe.decoding.reduce_to > 0) keys.emplace_back("reduce_to");
  for (const std::string& key : keys)
    preprocessing.setting(key, *recipe.resolved.find("data." + key));
  Metadata metadata{{"architecture", to_json(*recipe.resolved.find("backbone"))},
                    {"preprocessing", preprocessing.str()},
                    {"seed", std::to_string(recipe.seed)}};
  if (!recipe.pretrained.empty() || !recipe.load.empty()) metadata["start"] = "pretrained";
  return metadata;
}

ModelCard model_card(const Checkpoint& checkpoint, const std::string& range) {
  const std::string sections =
      fmt::format("{{backbone: {}, data: {}}}", checkpoint.metadata("architecture"),
                  checkpoint.metadata("preprocessing"));
  Setting saved = parse_yaml(sections, checkpoint.path().string(), false);
  if (!range.empty()) apply({"data.range", parse_yaml("[" + range + "]", "--range", false)}, saved);
  return read_model_card(saved);
}

}  // namespace passl
