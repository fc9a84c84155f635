#include "jobs/training/setup/inherited_settings.h"

#include "jobs/inference/model_metadata.h"
#include "jobs/training/setup/run_folder.h"
#include "recipe/layers.h"
#include "recipe/yaml.h"
#include "weights/import/foreign_names.h"

namespace passl {
namespace {

bool suits(const Setting& weights, int channels, const Setting& given) {
  const Setting* theirs = weights.find("data.channels");
  if (theirs == nullptr) return false;
  if (is_set_by_user(given, "data.channels"))
    return given.find("data.channels")->value == theirs->value;
  const bool converts =
      (channels == 1 || channels == 3) && (theirs->value == "1" || theirs->value == "3");
  return converts || theirs->value == std::to_string(channels);
}

}  // namespace

Setting settings_of_weights(const Recipe& recipe) {
  const std::string& path = recipe.load.empty() ? recipe.pretrained : recipe.load;
  if (path.empty() || recipe.decoding.version == 1) return {};
  const WeightFile file(find_checkpoint(path));
  if (is_ours(file.metadata)) return saved_settings(Checkpoint(file.path));
  Setting settings{Setting::map};
  for (const auto& [key, value] : ForeignBackbone(file).settings())
    apply(text_override(key, value, path), settings);
  // Other programs' files do not say, and nearly all RGB ones have ImageNet's.
  if (const Setting* channels = settings.find("data.channels");
      channels != nullptr && channels->value == "3")
    apply({"data",
           parse_yaml("{mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}", path, false)},
          settings);
  return settings;
}

std::vector<Decision> inherit_settings(const Setting& weights, int channels, Setting& given) {
  std::vector<const char*> keys{"backbone.name", "backbone.width", "backbone.stem",
                                "data.image_size"};
  if (!is_set_by_user(given, "data.image_size")) keys.push_back("data.preprocess");
  if (suits(weights, channels, given))
    keys.insert(keys.end(), {"data.channels", "data.depth", "data.range", "data.float_range",
                             "data.alpha", "data.mean", "data.std"});
  std::vector<Decision> taken;
  for (const char* key : keys) {
    const Setting* value = weights.find(key);
    // Weights of 8 bits lose nothing with floats, but deeper images would with 8 bits.
    if (value == nullptr || is_set_by_user(given, key) ||
        (std::string_view(key) == "data.depth" && value->value == "8"))
      continue;
    apply({key, *value}, given);
    taken.push_back({key, to_string(*value), "as the starting weights have it"});
  }
  return taken;
}

}  // namespace passl
