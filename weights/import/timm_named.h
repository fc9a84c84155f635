// The ViTs and ConvNeXts whose tensors have timm's names, under any prefix. That is how we save
// them, and what with_timm_names (weights/public/tensor_names.h) makes of any library's file.
#pragma once

#include "weights/import/foreign_backbone.h"

namespace passl {

const ForeignFamily& foreign_vit_family();
const ForeignFamily& foreign_convnext_family();

/// Whether a tensor under a backbone's prefix plays no part in an image's features. `name` is
/// without that prefix.
bool lies_beside_backbone(const std::string& name);

}  // namespace passl
