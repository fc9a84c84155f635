#include "jobs/training/setup/starting_model.h"

#include <utility>

#include "core/support/error.h"
#include "core/support/files.h"
#include "jobs/inference/model_location.h"
#include "jobs/inference/model_metadata.h"
#include "jobs/output/console.h"
#include "recipe/composition.h"
#include "recipe/yaml.h"
#include "weights/import/foreign_backbone.h"
#include "weights/public/public_model.h"
#include "weights/public/tensor_names.h"

namespace passl {
namespace {

[[noreturn]] void refuse_to_train(const std::string& name, std::string_view architecture) {
  reject("{} is a bare file of a {}. Name the folder that holds it together with its config.json.",
         name, architecture);
}

StartingModel with_stated_settings(const std::string& name, WeightFile tensors, Setting settings) {
  return {name, std::move(tensors), std::move(settings), /*states_settings=*/true};
}

/// A single file of another program gives only what its tensors show, so that the image size and
/// the preprocessing are fitted to the data.
StartingModel with_implied_settings(const std::string& name, WeightFile file) {
  if (const std::optional<FoundBackbone> found = find_renamed_backbone(file)) {
    const ModelFamily family = family_of(found->naming);
    if (family != ModelFamily::resnet)
      refuse_to_train(name, family == ModelFamily::vit ? "ViT" : "ConvNeXt");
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

StartingModel open_starting_model(const std::string& name) {
  ModelFiles files = locate_model(name);
  WeightFile file = files.open_weights();
  if (is_ours(file.metadata)) {
    Setting settings = saved_settings(Checkpoint(*file.safetensors));
    return with_stated_settings(name, std::move(file), std::move(settings));
  }
  if (files.config.empty() || files.weights == expand_home(name))
    return with_implied_settings(name, std::move(file));

  const PublicModel model(std::move(files), file);
  for (const std::string& assumed : model.assumptions())
    console::warn(
        fmt::format("{} does not say all about its model, so this is assumed: {}", name, assumed));
  const ModelCardJson card{.architecture = model.architecture(),
                           .preprocessing = model.preprocessing().to_json()};
  return with_stated_settings(name, model.tensors(), settings_of_card(card, name));
}

}  // namespace passl
