#include "weights/export/onnx_values.h"

#include "core/support/error.h"

namespace passl {

void OnnxValues::bind(Tensor tensor, const OnnxTensor& value) {
  values_[tensor.id][value.layout] = value.name;
}

OnnxGraph::Value OnnxValues::get(Tensor tensor, OnnxLayout layout) {
  if (!tensor) return "";
  auto& known = values_[tensor.id];
  if (known.empty()) {
    const Value& value = tensor.graph->values().at(tensor.id);
    require(!value.constant.empty(), "the ONNX model has no value for {}", to_string(value.type));
    known[OnnxLayout::channels_last] = onnx_->constant(value.type, value.constant);
  }
  if (!known.contains(layout)) {
    require(tensor.shape().size() == 4, "{} has only one layout", to_string(tensor.type()));
    const Shape order =
        layout == OnnxLayout::channels_first ? Shape{0, 3, 1, 2} : Shape{0, 2, 3, 1};
    known.emplace(layout, onnx_->transpose(known.begin()->second, order));
  }
  return known.at(layout);
}

}  // namespace passl
