#include "jobs/training/setup/inherited_settings.h"

#include "jobs/inference/model_metadata.h"
#include "jobs/training/setup/run_folder.h"
#include "models/architecture.h"
#include "recipe/composition.h"
#include "recipe/yaml.h"
#include "weights/import/foreign_backbone.h"

namespace passl {
namespace {

/// Whether the weights take the channels that the run will have. Grey and RGB images convert to one
/// another, so weights for either suit both.
bool suits_channels(const Setting& weights, int channels, const Setting& given) {
  const Setting* saved = weights.find("data.channels");
  if (saved == nullptr) return false;
  if (is_set_by_user(given, "data.channels"))
    return given.find("data.channels")->value == saved->value;
  const bool converts =
      (channels == 1 || channels == 3) && (saved->value == "1" || saved->value == "3");
  return converts || saved->value == std::to_string(channels);
}

}  // namespace

std::optional<WeightFile> open_weights_to_inherit(const Recipe& recipe) {
  const std::string& path = recipe.start.load.empty() ? recipe.start.pretrained : recipe.start.load;
  if (path.empty() || recipe.data.decoding.version == 1) return std::nullopt;
  return WeightFile(find_checkpoint(path));
}

Setting settings_of_weights(const WeightFile& file) {
  if (is_ours(file.metadata)) return saved_settings(Checkpoint(*file.safetensors));
  const std::string path = file.path.string();
  Setting settings{Setting::map};
  for (const auto& [key, value] : find_backbone(file)->settings())
    apply(text_override(key, value, path), settings);
  // Other programs' files do not store their normalisation. Nearly all RGB ones use ImageNet's.
  if (const Setting* channels = settings.find("data.channels");
      channels != nullptr && channels->value == "3")
    apply({"data", parse_yaml("{mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}", path,
                              /*numbered=*/false)},
          settings);
  return settings;
}

Setting settings_of_weights(const Recipe& recipe) {
  const std::optional<WeightFile> file = open_weights_to_inherit(recipe);
  return file ? settings_of_weights(*file) : Setting{};
}

std::vector<Decision> inherit_settings(const Setting& weights, int channels, Setting& given) {
  std::vector<std::string> keys = structural_backbone_keys();
  keys.emplace_back("data.image_size");
  if (!is_set_by_user(given, "data.image_size")) keys.emplace_back("data.preprocess");
  if (suits_channels(weights, channels, given))
    keys.insert(keys.end(), {"data.channels", "data.depth", "data.range", "data.float_range",
                             "data.alpha", "data.mean", "data.std"});
  std::vector<Decision> taken;
  for (const std::string& key : keys) {
    const Setting* value = weights.find(key);
    // A depth of 8 is not inherited. Weights that were trained on 8-bit input work as well on
    // floats, whereas deeper images would lose precision in 8 bits.
    if (value == nullptr || is_set_by_user(given, key) ||
        (key == "data.depth" && value->value == "8"))
      continue;
    apply({key, *value}, given);
    taken.push_back({key, to_string(*value), "as the starting weights have it"});
  }
  return taken;
}

}  // namespace passl
