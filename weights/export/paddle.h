// Exports a backbone for paddle.vision.models and for PASSL's --pretrained.
#pragma once

#include "models/backbone.h"
#include "weights/safetensors.h"

namespace passl {

/// Writes what `paddle.save` would write for the backbone alone. `tensors` come from
/// backbone_tensors. Refuses any architecture but a ResNet.
void write_paddle(const std::filesystem::path& path, const Backbone& backbone,
                  const std::vector<TensorToWrite>& tensors);

/// Returns a warning if Paddle's own model differs from the backbone, or else nothing.
std::string paddle_warning(const Backbone& backbone);

}  // namespace passl
