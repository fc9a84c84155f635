#include "core/operations/operation.h"

namespace passl {

std::vector<size_t> overwritable_inputs(const Op& op, size_t output) {
  std::vector<size_t> inputs;
  for (const InPlace& pair : op.traits().in_place) {
    if (pair.output == output) inputs.push_back(pair.input);
  }
  return inputs;
}

}  // namespace passl
