// Translates single operations of our graph into ONNX nodes.
#pragma once

#include "weights/export/onnx_values.h"

namespace passl {

/// Appends the ONNX nodes for `node`, whose operands are in `values`, and returns its first output.
/// The first axis of an activation may then have any length.
OnnxTensor translate_to_onnx(OnnxGraph& onnx, OnnxValues& values, const Node& node);

/// Whether the translation of `node` holds only for images of the traced height and width.
bool needs_fixed_image_size(const Node& node);

/// Returns the operand of `node` that its translation wants bound as a matrix [inputs, outputs],
/// which is the transpose of ours. For most nodes there is none.
Tensor transposed_operand(const Node& node);

}  // namespace passl
