#include "core/operations/cost.h"

namespace passl {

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
