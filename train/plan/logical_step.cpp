#include "train/plan/logical_step.h"

#include <set>

#include "core/graph/gradients.h"
#include "core/ops.h"
#include "models/backbone.h"

namespace passl {

std::vector<const Node*> LogicalStep::live_nodes() const {
  std::vector<Tensor> wanted;
  for (const auto* outputs : {&sums, &gathered, &kept}) {
    for (const Output& output : *outputs) wanted.push_back(output.value);
  }
  return graph->live_nodes(wanted);
}

std::vector<LogicalStep::Output> parameter_gradients(Trace& trace, Tensor loss, Tensor scale) {
  std::set<int> used;
  for (const Node* node : trace.graph.live_nodes(std::span(&loss, 1))) {
    for (const Tensor input : node->inputs) used.insert(input.id);
  }
  // A method that reads only a backbone's map leaves the norm after its pooling as it is.
  const auto is_idle = [&](const Variable& parameter) {
    return parameter.name.starts_with(kBackboneScope) &&
           !used.contains(trace.graph.read(parameter).id);
  };

  const std::vector<const Variable*> parameters = trace.variables.global(Region::parameters);
  std::vector<Tensor> weights;
  for (const Variable* parameter : parameters) {
    if (!is_idle(*parameter)) weights.push_back(trace.graph.read(*parameter));
  }
  const std::vector<Tensor> found = gradients(loss, weights, scale);

  std::vector<LogicalStep::Output> outputs;
  outputs.reserve(parameters.size());
  auto next = found.begin();
  for (const Variable* parameter : parameters) {
    outputs.push_back({is_idle(*parameter) ? trace.graph.read(*parameter) * 0.0 : *next++,
                       trace.variables.mirror(*parameter, Region::gradients, "gradient.")});
  }
  return outputs;
}

}  // namespace passl
