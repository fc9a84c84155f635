#include "train/plan/logical_step.h"

#include "core/graph/gradients.h"

namespace passl {

std::vector<LogicalStep::Output> parameter_gradients(Trace& trace, Tensor loss, Tensor scale) {
  const std::vector<const Variable*> parameters = trace.variables.global(Region::parameters);
  std::vector<Tensor> weights;
  weights.reserve(parameters.size());
  for (const Variable* parameter : parameters) weights.push_back(trace.graph.read(*parameter));
  const std::vector<Tensor> found = gradients(loss, weights, scale);
  std::vector<LogicalStep::Output> outputs(found.size());
  for (size_t i = 0; i < found.size(); ++i) {
    outputs[i] = {found[i], trace.variables.mirror(*parameters[i], Region::gradients, "gradient.")};
  }
  return outputs;
}

}  // namespace passl
