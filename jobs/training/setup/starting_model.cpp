#include "jobs/training/setup/starting_model.h"

#include <utility>

#include <fmt/core.h>

#include "core/support/files.h"
#include "core/support/text.h"
#include "jobs/inference/model_location.h"
#include "jobs/inference/model_metadata.h"
#include "jobs/output/console.h"
#include "recipe/composition.h"
#include "recipe/yaml.h"
#include "weights/import/foreign_backbone.h"
#include "weights/public/description.h"
#include "weights/public/public_model.h"

namespace passl {
namespace {

StartingModel with_stated_settings(const std::string& name, WeightFile tensors, Setting settings) {
  return {name, std::move(tensors), std::move(settings), /*states_settings=*/true};
}

KnownHeads heads_in(const Setting& recipe) {
  const Setting* width = recipe.find("backbone.width");
  const Setting* heads = recipe.find("backbone.heads");
  if (width == nullptr || heads == nullptr) return {};
  return {.width = std::stoll(width->value), .heads = std::stoll(heads->value)};
}

/// The tensors of a ViT or a ConvNeXt do not show all of its keys, so the usual ones are assumed.
StartingModel with_assumed_settings(const std::string& name, const WeightFile& file,
                                    const FoundBackbone& found, const Setting& recipe) {
  WeightFile tensors = with_timm_names(file, found);
  ModelDescription model = describe_bare_model(file, found, tensors, heads_in(recipe));
  complete_from_shapes(model, tensors);
  console::warn(fmt::format(
      "{} does not say all about its model, so this is assumed unless the recipe differs: {}", name,
      join(model.assumptions, "; ")));
  const nlohmann::json pixels{{"mean", model.preprocessing.mean},
                              {"std", model.preprocessing.deviation}};
  const ModelCardJson card{.architecture = model.backbone.dump(), .preprocessing = pixels.dump()};
  return {name, with_heads_beside(std::move(tensors), file, found), settings_of_card(card, name)};
}

/// A single file of another program gives only what its tensors show, so that the image size and
/// the preprocessing are fitted to the data.
StartingModel with_implied_settings(const std::string& name, WeightFile file,
                                    const Setting& recipe) {
  if (const std::optional<FoundBackbone> found = find_renamed_backbone(file)) {
    if (family_of(found->naming) != ModelFamily::resnet)
      return with_assumed_settings(name, file, *found, recipe);
    file = with_timm_names(file, *found);
  }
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
  return {name, std::move(file), std::move(settings)};
}

}  // namespace

StartingModel open_starting_model(const std::string& name, const Setting& recipe) {
  ModelFiles files = locate_model(name);
  WeightFile file = files.open_weights();
  if (is_ours(file.metadata)) {
    Setting settings = saved_settings(Checkpoint(*file.safetensors));
    return with_stated_settings(name, std::move(file), std::move(settings));
  }
  if (files.config.empty() || files.weights == expand_home(name))
    return with_implied_settings(name, std::move(file), recipe);

  const PublicModel model(std::move(files), file);
  for (const std::string& assumed : model.assumptions())
    console::warn(
        fmt::format("{} does not say all about its model, so this is assumed: {}", name, assumed));
  const ModelCardJson card{.architecture = model.architecture(),
                           .preprocessing = model.preprocessing().to_json()};
  return with_stated_settings(name, model.tensors(), settings_of_card(card, name));
}

StartingModel with_pooling_of(const Setting& recipe, StartingModel model) {
  const Setting* pool = recipe.find("backbone.pool");
  const Setting* saved = model.settings.find("backbone.fc_norm");
  if (pool == nullptr || saved == nullptr) return model;  // one of them is no ViT
  const bool moves_norm =
      saved->value == "false" && recipe.find("backbone.fc_norm")->value == "true";
  apply({"backbone.pool", *pool}, model.settings);
  if (!moves_norm) return model;

  apply(text_override("backbone.fc_norm", "true", model.name), model.settings);
  const std::string prefix = find_backbone(model.tensors)->prefix();
  for (WeightFile::Entry& entry : model.tensors.entries) {
    const bool is_scale = entry.name == prefix + "norm.weight";
    if ((!is_scale && entry.name != prefix + "norm.bias") || entry.shape.size() != 1) continue;
    entry.name.insert(prefix.size(), "fc_");
    entry.values = [count = entry.shape[0], is_scale] {
      return std::vector<double>(count, is_scale ? 1 : 0);
    };
  }
  console::say("start:  the norm after the pooling is new, and replaces the weights' last norm");
  return model;
}

}  // namespace passl
