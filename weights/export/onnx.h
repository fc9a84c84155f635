// Translates a backbone's graph into an ONNX model, operation by operation.
#pragma once

#include "weights/export/onnx_preprocessing.h"

namespace passl {

struct OnnxModel {
  std::string content;  // of the .onnx file
  /// Whether the images must have the backbone's own height and width.
  bool has_fixed_size = false;
};

/// What a model has besides its backbone.
struct OnnxExtras {
  /// Without it, the images are normalised floats in NCHW. With it, they are decoded pixels in
  /// NHWC.
  std::optional<OnnxPreprocessing> preprocessing{};
  /// Its weights [classes, features] and biases, or nothing. They give the output `logits`.
  std::vector<TensorToWrite> classifier{};
  /// Whether there are the outputs `stage1` and up, with the stages' maps in NCHW.
  bool with_stages = false;
};

/// Returns an ONNX model that maps any number of `images` to their `features`.
/// `tensors` come from backbone_tensors.
OnnxModel to_onnx(const Backbone& backbone, const std::vector<TensorToWrite>& tensors,
                  const OnnxExtras& extras, const Metadata& metadata);

}  // namespace passl
