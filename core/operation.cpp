#include "core/operation.h"

#include <array>

#include "core/error.h"

namespace passl {

std::string_view name_of(const Op& op) {
  constexpr std::array kNames{"Standardize", "Conv",          "ConvInputGrad",   "ConvWeightGrad",
                              "BatchNorm",   "BatchNormGrad", "FrozenNorm",      "MaxPool",
                              "MaxPoolGrad", "AveragePool",   "AveragePoolGrad", "Cast",
                              "Unary",       "Binary",        "Reduce",          "Broadcast",
                              "MatMul",      "Regroup",       "SgdUpdate",       "MovingAverage",
                              "Enqueue"};
  static_assert(kNames.size() == std::variant_size_v<Op>);
  return kNames.at(op.index());
}

std::vector<size_t> overwritable_inputs(const Op& op, size_t output) {
  if (std::holds_alternative<op::BatchNormGrad>(op)) {
    if (output == op::BatchNormGrad::dx) return {op::BatchNormGrad::x};
    if (output == op::BatchNormGrad::dresidual) return {op::BatchNormGrad::dy};
    return {};
  }
  if (output != 0) return {};
  if (std::holds_alternative<op::Binary>(op)) return {0, 1};
  if (std::holds_alternative<op::Unary>(op) || std::holds_alternative<op::BatchNorm>(op) ||
      std::holds_alternative<op::FrozenNorm>(op)) {
    return {0};
  }
  return {};
}

Extents::Extents(const TensorType& type) {
  const Shape& shape = type.shape;
  require(shape.size() == 2 || shape.size() == 4,
          "a tensor of rank {} is neither images nor a matrix", shape.size());
  count = shape.front();
  height = shape.size() == 4 ? shape[1] : 1;
  width = shape.size() == 4 ? shape[2] : 1;
  channels = shape.back();
}

}  // namespace passl
