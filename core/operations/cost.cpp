#include "core/operations/cost.h"

namespace passl {

int64_t multiplications_in(const Operation& operation) {
  const auto& [op, in, out] = operation;
  if (std::holds_alternative<op::Conv>(op)) return out[0].rows() * in[1].elements();
  if (std::holds_alternative<op::ConvInputGrad>(op)) return in[0].rows() * in[1].elements();
  if (std::holds_alternative<op::ConvWeightGrad>(op)) return in[1].rows() * out[0].elements();
  const auto* product = std::get_if<op::MatMul>(&op);
  return product != nullptr ? out[0].elements() * Products(*product, operation).depth : 0;
}

int64_t cost_of(const Operation& operation) {
  constexpr int64_t kPerElementMoved = 16;
  int64_t cost = multiplications_in(operation);
  for (const auto* operands : {&operation.inputs, &operation.outputs}) {
    for (const TensorType& type : *operands)
      cost += type.present() ? kPerElementMoved * type.elements() : 0;
  }
  return cost;
}

}  // namespace passl
