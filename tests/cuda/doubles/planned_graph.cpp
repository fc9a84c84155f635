#include "tests/cuda/doubles/planned_graph.h"

#include <cmath>
#include <functional>

#include <nlohmann/json.hpp>

namespace passl::test::gpu {
namespace {

using Index = PlannedTensor::Index;

constexpr std::string_view kProduct = "CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR";
constexpr std::string_view kView = "CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR";

/// A tensor in memory. An axis of size one is repeated.
struct PlacedTensor {
  int64_t offset_of(const Index& index) const {
    int64_t offset = 0;
    for (size_t axis = 0; axis < index.size(); ++axis)
      offset += index[axis] % layout.sizes[axis] * layout.strides[axis];
    return offset;
  }
  double operator[](const Index& index) const { return layout.read(address, offset_of(index)); }

  template <class Formula>
  void fill(const Formula& formula) const {
    const auto [images, heads, rows, columns] = layout.sizes;
    for (int64_t i = 0; i < images * heads * rows * columns; ++i) {
      const Index index{i / columns / rows / heads, i / columns / rows % heads, i / columns % rows,
                        i % columns};
      layout.write(address, offset_of(index), formula(index));
    }
  }

  PlannedTensor layout;
  void* address;
};

const std::function<double(double, double)>& function_named(const std::string& name) {
  static const std::map<std::string, std::function<double(double, double)>> functions{
      {"CUDNN_POINTWISE_ADD", std::plus()},
      {"CUDNN_POINTWISE_SUB", std::minus()},
      {"CUDNN_POINTWISE_MUL", std::multiplies()},
      {"CUDNN_POINTWISE_DIV", std::divides()},
      {"CUDNN_POINTWISE_EXP", [](double x, double /*same*/) { return std::exp(x); }},
      {"CUDNN_POINTWISE_LOG", [](double x, double /*same*/) { return std::log(x); }},
      {"CUDNN_REDUCE_TENSOR_ADD", std::plus()},
      {"CUDNN_REDUCE_TENSOR_MAX", [](double a, double b) { return std::max(a, b); }}};
  return functions.at(name);
}

void compute(const std::string& function, const PlacedTensor& a, const PlacedTensor& b,
             const PlacedTensor& result) {
  if (function == kProduct) {
    return result.fill([&](const Index& at) {
      const int64_t row = a.offset_of({at[0], at[1], at[2], 0});
      const int64_t column = b.offset_of({at[0], at[1], 0, at[3]});
      double sum = 0;
      for (int64_t i = 0; i < a.layout.sizes[3]; ++i)
        sum += a.layout.read(a.address, row + i * a.layout.strides[3]) *
               b.layout.read(b.address, column + i * b.layout.strides[2]);
      return sum;
    });
  }
  const auto& apply = function_named(function);
  if (function.starts_with("CUDNN_POINTWISE"))
    return result.fill([&](const Index& at) { return apply(a[at], b[at]); });
  result.fill([&](Index at) {
    double total = a[at];
    while (++at[3] < a.layout.sizes[3]) total = apply(total, a[at]);
    return total;
  });
}

}  // namespace

PlannedGraph::PlannedGraph(const std::string& json) {
  const auto graph = nlohmann::json::parse(json).at("operationGraph");
  tensors_ = planned_tensors(graph);
  for (const auto& node : graph.at("nodes")) {
    const auto id = [&](const char* name) { return std::stoll(node.at(name).get<std::string>()); };
    const std::string operation = node.at("operation");
    if (operation == kProduct) {
      nodes_.push_back({operation, id("matA"), id("matB"), id("matC")});
    } else {
      nodes_.push_back({node.value("pointwiseMode", node.value("reductionOp", operation)), id("X"),
                        id(node.contains("B") ? "B" : "X"), id("Y")});
    }
  }
}

std::map<int64_t, float> PlannedGraph::read_scalars(
    const std::map<int64_t, void*>& addresses) const {
  std::map<int64_t, float> scalars;
  for (const auto& [id, tensor] : tensors_) {
    if (tensor.is_by_value) scalars[id] = *static_cast<const float*>(addresses.at(id));
  }
  return scalars;
}

void PlannedGraph::run(std::map<int64_t, void*> addresses, std::map<int64_t, float> scalars) const {
  std::vector<std::vector<float>> memory;
  for (const auto& [id, tensor] : tensors_) {
    if (tensor.is_virtual) {
      addresses[id] = memory.emplace_back(tensor.span(), NAN).data();
    } else if (tensor.is_by_value) {
      addresses[id] = &scalars.at(id);
    } else {
      tensor.check_place(addresses.at(id));
    }
  }
  const auto placed = [&](int64_t id) { return PlacedTensor{tensors_.at(id), addresses.at(id)}; };
  for (const Node& node : nodes_) {
    const PlacedTensor a = placed(node.a);
    const PlacedTensor result = placed(node.result);
    if (node.function == kView) {
      result.fill([&](const Index& at) { return a.layout.read(a.address, result.offset_of(at)); });
    } else {
      compute(node.function, a, placed(node.b), result);
    }
  }
}

}  // namespace passl::test::gpu
