// The ViTs and ConvNeXts in a list of tensors that holds nothing else, under timm's names. Such a
// list is what with_timm_names (weights/public/tensor_names.h) makes of any library's file.
#pragma once

#include "weights/import/foreign_backbone.h"

namespace passl {

const ForeignFamily& foreign_vit_family();
const ForeignFamily& foreign_convnext_family();

}  // namespace passl
