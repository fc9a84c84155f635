#include "train/parallel/outline.h"

#include <algorithm>

#include "train/plan/logical_step.h"

namespace passl {
namespace {

/// The forward and backward passes of the whole network, over the global batch.
struct Outline {
  explicit Outline(const TrainingSettings& settings)
      : trace(settings.precision),
        step(trace, settings.backbone, settings.batch, settings.batch.images,
             settings.local_views) {
    parameter_gradients(trace, settings.method->loss(step));
  }

  Trace trace;
  Step step;
};

}  // namespace

std::vector<int> balanced_cuts(const TrainingSettings& settings, int stages) {
  return balanced_cuts(Outline(settings).trace.graph,
                       static_cast<int>(settings.backbone.block_names().size()), stages);
}

ServerPlan server_plan_for(const TrainingSettings& settings) {
  const Outline outline(settings);
  ServerPlan plan{
      .dtype = outline.trace.master, .optimizer = settings.optimizer, .rate = settings.rate};
  for (const Variable* parameter : outline.trace.variables.in(Region::parameters)) {
    const bool has_unit_rows = std::ranges::count(outline.step.unit_rows(), parameter) > 0;
    plan.parameters.push_back({.name = parameter->name,
                               .elements = parameter->type.elements(),
                               .unit_row_length = has_unit_rows ? parameter->type.columns() : 0,
                               .kind = parameter->kind});
  }
  return plan;
}

}  // namespace passl
