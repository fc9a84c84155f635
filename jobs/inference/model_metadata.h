#pragma once

#include "recipe/recipe.h"
#include "weights/checkpoint.h"

/// What a checkpoint says of its backbone, and of how to prepare images for it (docs/formats.md).
namespace passl {

/// `range_misfits`: whether the model's range clips or flattens many of its own training images, as
/// a window on CT scans is meant to.
Metadata model_metadata(const Recipe& recipe, bool range_misfits = false);
/// The same from a checkpoint of any format, as the newest format has it.
Metadata model_metadata(const Checkpoint& checkpoint);

bool range_misfits(const Checkpoint& checkpoint);

/// As a recipe's `backbone` and `data` sections.
Setting saved_settings(const Checkpoint& checkpoint);

/// `range` is "LOW,HIGH", to take the place of the saved one.
ModelCard model_card(const Checkpoint& checkpoint, const std::string& range = "");

}  // namespace passl
