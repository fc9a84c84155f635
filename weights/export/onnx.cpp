#include "weights/export/onnx.h"

#include <map>

#include "core/operations/convolution.h"
#include "core/operations/norm.h"
#include "core/operations/pooling.h"
#include "core/operations/standardize.h"
#include "core/support/error.h"

namespace passl {
namespace {

/// What the translation of one node works with. Activations are NCHW on the ONNX side.
struct NodeTranslation {
  OnnxGraph& onnx;
  const Backbone& backbone;
  const std::optional<OnnxPreprocessing>& preprocessing;
  const Node& node;
  std::vector<OnnxGraph::Value> inputs{};  // the ONNX names of the node's operands
};

std::vector<OnnxGraph::Attribute> window_attributes(int64_t size, int64_t stride, int64_t padding) {
  using Integers = std::vector<int64_t>;
  return {{"kernel_shape", Integers(2, size)},
          {"strides", Integers(2, stride)},
          {"pads", Integers(4, padding)}};
}

// Each overload of `translate` appends the ONNX nodes for one operation, and returns its result.

/// Every backbone begins with this operation, so it becomes the model's input.
OnnxGraph::Value translate(const op::Standardize& /*standardize*/, const NodeTranslation& t) {
  if (t.preprocessing) return add_preprocessing(t.onnx, t.backbone, *t.preprocessing);
  return t.onnx.input("images", DType::f32,
                      {"batch", t.backbone.input().channels(), "height", "width"});
}

OnnxGraph::Value translate(const op::Conv& conv, const NodeTranslation& t) {
  const int64_t size = t.node.inputs[1].shape()[1];
  return t.onnx.node("Conv", t.inputs, window_attributes(size, conv.stride, conv.padding));
}

OnnxGraph::Value translate(const op::FrozenNorm& norm, const NodeTranslation& t) {
  using enum op::FrozenNorm::Input;
  const std::vector<OnnxGraph::Value>& in = t.inputs;
  OnnxGraph::Value y =
      t.onnx.node("BatchNormalization", {in[x], in[scale], in[shift], in[mean], in[variance]},
                  {{"epsilon", static_cast<float>(op::kNormEpsilon)}});
  if (t.node.inputs[residual]) y = t.onnx.node("Add", {y, in[residual]});
  return norm.relu ? t.onnx.node("Relu", {y}) : y;
}

OnnxGraph::Value translate(const op::MaxPool& pool, const NodeTranslation& t) {
  return t.onnx.node("MaxPool", t.inputs, window_attributes(pool.size, pool.stride, pool.padding));
}

OnnxGraph::Value translate(const op::AveragePool& /*pool*/, const NodeTranslation& t) {
  return t.onnx.node("Flatten", {t.onnx.node("GlobalAveragePool", t.inputs)});
}

/// Calls the overload for the node's operation, which must be one of the listed ones.
template <class First, class... Others>
OnnxGraph::Value translate_one_of(const NodeTranslation& t) {
  if (const auto* operation = t.node.op.template as<First>()) return translate(*operation, t);
  if constexpr (sizeof...(Others) > 0) {
    return translate_one_of<Others...>(t);
  } else {
    fail("{} has no translation to ONNX", name_of(t.node.op));
  }
}

OnnxGraph::Value translate_node(const NodeTranslation& t) {
  return translate_one_of<op::Standardize, op::Conv, op::FrozenNorm, op::MaxPool, op::AveragePool>(
      t);
}

}  // namespace

std::string to_onnx(const Backbone& backbone, const std::vector<TensorToWrite>& tensors,
                    const std::optional<OnnxPreprocessing>& preprocessing,
                    const Metadata& metadata) {
  Trace trace(Precision::fp32);
  const Variable& input =
      trace.variables.declare("images", backbone.input_type(1), Region::exchange);
  const Tensor features = backbone(Scope(trace, Role::inference), trace.graph.read(input));

  OnnxGraph onnx;
  std::map<int, OnnxGraph::Value> names;  // by the id of our graph's value
  for (const TensorToWrite& tensor : tensors) {
    if (const Variable* variable =
            trace.variables.find(fmt::format("{}.{}", kBackboneScope, tensor.name)))
      names[trace.graph.read(*variable).id] = onnx.weight(tensor);
  }
  for (const Node& node : trace.graph.nodes()) {
    NodeTranslation translation{
        .onnx = onnx, .backbone = backbone, .preprocessing = preprocessing, .node = node};
    for (const Tensor operand : node.inputs) translation.inputs.push_back(names[operand.id]);
    names[node.outputs[0].id] = translate_node(translation);
  }
  onnx.output("features", names[features.id], {"batch", backbone.feature_count()});
  return onnx.serialize(metadata);
}

}  // namespace passl
