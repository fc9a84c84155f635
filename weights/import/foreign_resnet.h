// Recognises the ResNets of torchvision, timm and PASSL in a weight file.
#pragma once

#include "weights/import/foreign_backbone.h"

namespace passl {

const ForeignFamily& foreign_resnet_family();

}  // namespace passl
