#include "jobs/inference/model_metadata.h"

#include <fmt/core.h>

#include "jobs/output/json.h"
#include "recipe/layers.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

constexpr const char* kMisfitKey = "range_misfits";

bool has_first_reader(const Checkpoint& checkpoint) {
  return checkpoint.counter("format_version") < 3;
}

}  // namespace

Metadata model_metadata(const Recipe& recipe, bool range_misfits) {
  const PixelFormat& pixels = recipe.preprocess.pixels();
  JsonObject preprocessing;
  pixels.channels == kImageChannels ? preprocessing.text("channels", "RGB")
                                    : preprocessing.integer("channels", pixels.channels);
  std::vector<std::string> keys{"image_size", "mean", "std", "preprocess"};
  if (pixels.is_deep) keys.emplace_back("depth");
  if (pixels.range) keys.emplace_back("range");
  if (pixels.float_range) keys.emplace_back("float_range");
  if (pixels.reader_version == 1) keys.emplace_back("reader_version");
  if (pixels.reader_version == 1 || !pixels.blends_alpha) keys.emplace_back("alpha");
  if (recipe.decoding.reduce_to > 0) keys.emplace_back("reduce_to");
  for (const std::string& key : keys)
    preprocessing.setting(key, *recipe.resolved.find("data." + key));
  Metadata metadata{{"architecture", to_json(*recipe.resolved.find("backbone"))},
                    {"preprocessing", preprocessing.str()},
                    {"seed", std::to_string(recipe.seed)}};
  if (!recipe.pretrained.empty() || !recipe.load.empty()) metadata["start"] = "pretrained";
  if (range_misfits) metadata[kMisfitKey] = "true";
  return metadata;
}

Metadata model_metadata(const Checkpoint& checkpoint) {
  Metadata metadata;
  for (const char* key : {"architecture", "preprocessing", "seed", "start"}) {
    if (checkpoint.has(key)) metadata[key] = checkpoint.metadata(key);
  }
  if (has_first_reader(checkpoint)) {
    Setting preprocessing = parse_json(checkpoint.metadata("preprocessing"));
    apply({"reader_version", {Setting::literal, "1"}}, preprocessing);
    metadata["preprocessing"] = to_json(preprocessing);
  }
  if (range_misfits(checkpoint)) metadata[kMisfitKey] = "true";
  return metadata;
}

// Earlier formats do not say, and their models must go on giving the features that they gave.
bool range_misfits(const Checkpoint& checkpoint) {
  return has_first_reader(checkpoint) || checkpoint.has(kMisfitKey);
}

Setting saved_settings(const Checkpoint& checkpoint) {
  const std::string origin = checkpoint.path().string();
  Setting saved =
      parse_yaml(fmt::format("{{backbone: {}, data: {}}}", checkpoint.metadata("architecture"),
                             checkpoint.metadata("preprocessing")),
                 origin, false);
  const Setting* channels = saved.find("data.channels");
  if (channels == nullptr || channels->value == "RGB")
    apply(text_override("data.channels", "3", origin), saved);
  if (has_first_reader(checkpoint)) apply(text_override("data.reader_version", "1", origin), saved);
  return saved;
}

ModelCard model_card(const Checkpoint& checkpoint, const std::string& range) {
  Setting saved = saved_settings(checkpoint);
  if (!range.empty()) {
    apply({"data.range", parse_yaml("[" + range + "]", "--range", false)}, saved);
    apply({"data.float_range", {}}, saved);
  }
  return read_model_card(saved);
}

}  // namespace passl
