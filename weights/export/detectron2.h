// Exports a backbone for Detectron2. Each function refuses any architecture but a ResNet.
#pragma once

#include "models/backbone.h"
#include "weights/safetensors.h"

namespace passl {

/// Writes a file for Detectron2's MODEL.WEIGHTS. `tensors` come from backbone_tensors.
void write_detectron2(const std::filesystem::path& path, const Backbone& backbone,
                      const std::vector<TensorToWrite>& tensors);

/// Returns the YAML settings with which Detectron2 builds this backbone and prepares its input.
/// `quoted_path` is the path of the weights, already quoted for YAML.
std::string detectron2_settings(const Backbone& backbone, const std::string& quoted_path);

/// Returns a warning if no settings make Detectron2's model match the backbone, or else nothing.
std::string detectron2_warning(const Backbone& backbone);

}  // namespace passl
