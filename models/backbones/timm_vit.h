// Describes one of our Vision Transformers in the terms of timm's config.json.
#pragma once

#include "models/backbones/vit.h"

namespace passl {

/// timm resizes the table of positions with antialiasing. If the ViT has another rule, the two
/// agree only on images whose patches are those of the table.
TimmModel timm_vit(const ViTConfig& config);

}  // namespace passl
