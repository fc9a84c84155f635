#pragma once

/// A method's defaults are its paper's for a ResNet. Vision Transformers and ConvNeXts need others,
/// such as AdamW, which configs/defaults/transformers/ holds.

#include <vector>

#include "core/settings/options.h"

namespace passl {

/// Returns the recipe with the defaults that suit its backbone. Whatever the user has set stays.
/// A change of optimiser is added to `decisions`.
Setting with_backbone_defaults(Setting given, std::vector<Decision>& decisions);

/// Whether the recipe's backbone is a Vision Transformer.
bool names_vit(const Setting& given);

}  // namespace passl
