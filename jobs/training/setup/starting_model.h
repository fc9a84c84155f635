#pragma once

#include <string>

#include "core/settings/setting.h"
#include "weights/import/weight_file.h"

/// Opens the MODEL (docs/weights.md) that a recipe's `pretrained` or `load` names.
namespace passl {

struct StartingModel {
  std::string name;    // as the recipe has it
  WeightFile tensors;  // in a form that StartingWeights takes
  /// The `backbone` and `data` keys that the model states, or that its tensors imply.
  Setting settings;
  /// Whether the model states those keys. If not, its tensors' shapes are all that can be checked.
  bool states_settings = false;
};

/// Downloads the model first, if it is on the hub and not in the cache. The resolved `recipe`
/// supplies the number of heads of a bare ViT whose width has no usual one.
StartingModel open_starting_model(const std::string& name, const Setting& recipe = {});

/// A ViT may be pooled in another way than it was trained with. If the resolved `recipe` also moves
/// the last norm behind the pooling, that norm starts afresh, as in MAE's fine-tuning.
StartingModel with_pooling_of(const Setting& recipe, StartingModel model);

}  // namespace passl
