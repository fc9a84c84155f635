// Translates a backbone's graph into an ONNX model, operation by operation.
#pragma once

#include "weights/export/onnx_preprocessing.h"

namespace passl {

struct OnnxModel {
  std::string content;  // of the .onnx file
  /// Whether the images must have the backbone's own height and width.
  bool has_fixed_size = false;
};

/// Returns an ONNX model that maps any number of `images` to their `features`.
/// Without `preprocessing`, the images are normalised floats in NCHW. With it, they are decoded
/// pixels in NHWC. `tensors` come from backbone_tensors.
OnnxModel to_onnx(const Backbone& backbone, const std::vector<TensorToWrite>& tensors,
                  const std::optional<OnnxPreprocessing>& preprocessing, const Metadata& metadata);

}  // namespace passl
