#include "weights/export/onnx.h"

#include <algorithm>
#include <cstring>
#include <set>

#include <fmt/core.h>

#include "core/operations/standardize.h"
#include "weights/export/onnx_operations.h"

namespace passl {
namespace {

/// Turns fp32 weights [outputs, inputs, ...] into the matrix [inputs, outputs] that MatMul takes.
/// Tools that quantise a model look for such a matrix among its weights.
TensorToWrite as_matmul_weight(const TensorToWrite& weight) {
  const int64_t outputs = weight.type.shape.at(0);
  const int64_t inputs = weight.type.elements() / outputs;
  const auto read = [&weight, outputs, inputs] {
    const std::vector<std::byte> from = weight.bytes();
    std::vector<std::byte> to(from.size());
    for (int64_t row = 0; row < outputs; ++row) {
      for (int64_t column = 0; column < inputs; ++column) {
        std::memcpy(&to[(column * outputs + row) * sizeof(float)],
                    &from[(row * inputs + column) * sizeof(float)], sizeof(float));
      }
    }
    return to;
  };
  return {.name = weight.name, .type = {DType::f32, {inputs, outputs}}, .bytes = read};
}

/// Adds each of `tensors` that is a variable of the trace to the model.
void add_onnx_weights(OnnxGraph& onnx, OnnxValues& values, Trace& trace,
                      const std::vector<TensorToWrite>& tensors) {
  std::set<int> matrices;  // the ids of the weights that are wanted transposed
  for (const Node& node : trace.graph.nodes()) matrices.insert(transposed_operand(node).id);
  for (const TensorToWrite& tensor : tensors) {
    const Variable* variable =
        trace.variables.find(fmt::format("{}.{}", kBackboneScope, tensor.name));
    if (variable == nullptr) continue;
    const Tensor weight = trace.graph.read(*variable);
    if (matrices.contains(weight.id)) {
      values.bind(weight, {onnx.weight(as_matmul_weight(tensor))});
    } else if (variable->kind == VariableKind::conv_weight) {
      values.bind(weight, {onnx.weight(tensor), OnnxLayout::channels_first});
    } else {
      values.bind(weight, {onnx.weight(tensor)});
    }
  }
}

OnnxGraph::Value add_normalized_input(OnnxGraph& onnx, const InputFormat& input,
                                      bool has_fixed_size) {
  return has_fixed_size
             ? onnx.input("images", DType::f32,
                          {"batch", input.channels(), input.height, input.width})
             : onnx.input("images", DType::f32, {"batch", input.channels(), "height", "width"});
}

}  // namespace

OnnxModel to_onnx(const Backbone& backbone, const std::vector<TensorToWrite>& tensors,
                  const OnnxExtras& extras, const Metadata& metadata) {
  const std::optional<OnnxPreprocessing>& preprocessing = extras.preprocessing;
  size_t weight_bytes = 0;
  for (const TensorToWrite& tensor : tensors) weight_bytes += tensor.type.bytes();
  check_onnx_size(weight_bytes);  // before any of them is copied

  Trace trace(Precision::fp32);
  const Variable& input =
      trace.variables.declare("images", backbone.input_type(1), Region::exchange);
  auto [features, stages] =
      backbone.features_and_stages(Scope(trace, Role::inference), trace.graph.read(input));
  if (!extras.with_stages) stages.clear();
  std::vector<Tensor> wanted = stages;
  wanted.push_back(features);
  const std::vector<const Node*> nodes = trace.graph.live_nodes(wanted);
  const bool has_fixed_size =
      std::ranges::any_of(nodes, [](const Node* node) { return needs_fixed_image_size(*node); });

  OnnxGraph onnx;
  OnnxValues values(onnx);
  add_onnx_weights(onnx, values, trace, tensors);
  for (const Node* node : nodes) {
    if (node->op.as<op::Standardize>() == nullptr) {
      values.bind(node->outputs[0], translate_to_onnx(onnx, values, *node));
      continue;
    }
    // Every backbone begins with this operation, so it becomes the model's input.
    const OnnxGraph::Value images =
        preprocessing ? add_preprocessing(onnx, backbone, *preprocessing)
                      : add_normalized_input(onnx, backbone.input(), has_fixed_size);
    values.bind(node->outputs[0], {images, OnnxLayout::channels_first});
  }
  onnx.output("features", values.get(features), {"batch", backbone.feature_count()});
  if (!extras.classifier.empty()) {
    const OnnxGraph::Value logits =
        onnx.node("Gemm",
                  {values.get(features), onnx.weight(extras.classifier.at(0)),
                   onnx.weight(extras.classifier.at(1))},
                  {{"transB", int64_t{1}}});
    onnx.output("logits", logits, {"batch", extras.classifier.at(1).type.elements()});
  }
  for (size_t i = 0; i < stages.size(); ++i) {
    const std::string name = fmt::format("stage{}", i + 1);
    onnx.output(name, values.get(stages[i], OnnxLayout::channels_first),
                {"batch", stages[i].type().columns(), name + "_height", name + "_width"});
  }
  return {.content = onnx.serialize(metadata), .has_fixed_size = has_fixed_size && !preprocessing};
}

}  // namespace passl
