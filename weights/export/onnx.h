// Translates a backbone's graph into an ONNX model, operation by operation.
#pragma once

#include "weights/export/onnx_preprocessing.h"

namespace passl {

/// Returns the content of an ONNX file that maps any number of `images` to their `features`.
/// Without `preprocessing`, the images are normalised floats in NCHW. With it, they are decoded
/// pixels in NHWC. `tensors` come from backbone_tensors.
std::string to_onnx(const Backbone& backbone, const std::vector<TensorToWrite>& tensors,
                    const std::optional<OnnxPreprocessing>& preprocessing,
                    const Metadata& metadata);

}  // namespace passl
