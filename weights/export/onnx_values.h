// Remembers which ONNX value stands for each tensor of our graph, and in which layout.
#pragma once

#include <map>

#include "core/graph/graph.h"
#include "weights/export/onnx_graph.h"

namespace passl {

/// Our tensors have their channels last. ONNX's convolutions and pooling want them in second place,
/// and its matrix products and layer norm want them last.
enum class OnnxLayout : uint8_t { channels_last, channels_first };

struct OnnxTensor {
  OnnxGraph::Value name{};
  OnnxLayout layout = OnnxLayout::channels_last;
};

class OnnxValues {
 public:
  explicit OnnxValues(OnnxGraph& onnx) : onnx_(&onnx) {}

  void bind(Tensor tensor, const OnnxTensor& value);
  /// Returns the value of `tensor`, which is empty for an absent operand. A constant is added to
  /// the model, and a tensor is transposed, when that is first needed. Only tensors of rank 4 may
  /// be asked for with their channels first.
  OnnxGraph::Value get(Tensor tensor, OnnxLayout layout = OnnxLayout::channels_last);

 private:
  OnnxGraph* onnx_;
  std::map<int, std::map<OnnxLayout, OnnxGraph::Value>> values_;  // by the id of our tensor
};

}  // namespace passl
