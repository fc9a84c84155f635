#include "jobs/training/setup/inherited_settings.h"

#include "models/architecture.h"
#include "recipe/composition.h"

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

std::optional<StartingModel> open_weights_to_inherit(const Recipe& recipe) {
  const std::string& name = recipe.start.load.empty() ? recipe.start.pretrained : recipe.start.load;
  if (name.empty() || recipe.data.decoding.version == 1) return std::nullopt;
  return open_starting_model(name, recipe.resolved);
}

Setting settings_of_weights(const Recipe& recipe) {
  const std::optional<StartingModel> model = open_weights_to_inherit(recipe);
  return model ? model->settings : Setting{};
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
