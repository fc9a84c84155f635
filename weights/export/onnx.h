#pragma once

#include "weights/export/onnx_preprocessing.h"

namespace passl {

/// The content of an ONNX file that maps any number of `images` to their `features`. The images are
/// normalised floats, NCHW, or with `preprocessing` decoded pixels, NHWC. `tensors` have
/// torchvision's names.
std::string to_onnx(const Backbone& backbone, const std::vector<TensorToWrite>& tensors,
                    const std::optional<OnnxPreprocessing>& preprocessing,
                    const Metadata& metadata);

}  // namespace passl
