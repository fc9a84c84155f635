#pragma once

#include "recipe/recipe.h"
#include "train/checkpoint.h"

/// How architecture and preprocessing travel with the weights (docs/formats.md).
namespace passl {

Metadata model_metadata(const Recipe& recipe);

ModelCard model_card(const Checkpoint& checkpoint);

}  // namespace passl
