#include "weights/export/onnx.h"

#include <map>

#include "core/support/error.h"

namespace passl {
namespace {

using Name = OnnxGraph::Value;
using Integers = std::vector<int64_t>;

std::vector<OnnxGraph::Attribute> window(int64_t size, int64_t stride, int64_t padding) {
  return {{"kernel_shape", Integers(2, size)},
          {"strides", Integers(2, stride)},
          {"pads", Integers(4, padding)}};
}

/// One operation of a frozen backbone. `in` names its operands.
Name translate(OnnxGraph& onnx, const Node& node, const std::vector<Name>& in) {
  if (const auto* conv = std::get_if<op::Conv>(&node.op))
    return onnx.node("Conv", in, window(node.inputs[1].shape()[1], conv->stride, conv->padding));
  if (const auto* pool = std::get_if<op::MaxPool>(&node.op))
    return onnx.node("MaxPool", in, window(pool->size, pool->stride, pool->padding));
  if (std::holds_alternative<op::AveragePool>(node.op))
    return onnx.node("Flatten", {onnx.node("GlobalAveragePool", in)});
  const auto* norm = std::get_if<op::FrozenNorm>(&node.op);
  require(norm != nullptr, "{} has no translation to ONNX", name_of(node.op));
  using enum op::FrozenNorm::Input;
  Name y = onnx.node("BatchNormalization", {in[x], in[scale], in[shift], in[mean], in[variance]},
                     {{"epsilon", static_cast<float>(op::kNormEpsilon)}});
  if (node.inputs[residual]) y = onnx.node("Add", {y, in[residual]});
  return norm->relu ? onnx.node("Relu", {y}) : y;
}

}  // namespace

std::string to_onnx(const Backbone& backbone, const std::vector<TensorToWrite>& tensors,
                    const std::optional<OnnxPreprocessing>& preprocessing,
                    const Metadata& metadata) {
  Trace trace(Precision::fp32);
  const Variable& input =
      trace.variables.declare("images", backbone.input_type(1), Region::exchange);
  const Tensor features = backbone(Scope(trace, Role::frozen), trace.graph.read(input));

  OnnxGraph onnx;
  std::map<int, Name> names;  // of the graph's values
  for (const TensorToWrite& tensor : tensors) {
    if (const Variable* variable =
            trace.variables.find(fmt::format("{}.{}", kBackboneScope, tensor.name)))
      names[trace.graph.read(*variable).id] = onnx.weight(tensor);
  }
  for (const Node& node : trace.graph.nodes()) {
    std::vector<Name> operands;
    operands.reserve(node.inputs.size());
    for (const Tensor operand : node.inputs) operands.push_back(names[operand.id]);
    Name& result = names[node.outputs[0].id];
    if (!std::holds_alternative<op::Standardize>(node.op)) {
      result = translate(onnx, node, operands);
    } else if (preprocessing) {
      result = add_preprocessing(onnx, backbone, *preprocessing);
    } else {
      result = onnx.input("images", DType::f32, {"batch", input.type.columns(), "height", "width"});
    }
  }
  onnx.output("features", names[features.id], {"batch", backbone.feature_count()});
  return onnx.serialize(metadata);
}

}  // namespace passl
