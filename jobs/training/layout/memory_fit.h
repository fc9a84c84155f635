#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/distributed/process_group.h"
#include "recipe/recipe.h"
#include "train/plan/step_plan.h"

/// Resolves `micro_batch_size: auto` and `recompute: auto`, by planning the step at several sizes
/// and comparing what each plan needs with the device's memory. No tensor is allocated.
namespace passl {

/// The memory that the first rank of one pipeline stage needs.
struct StageSize {
  size_t state_bytes = 0;
  size_t activation_bytes = 0;
};

struct FittedPlan {
  std::unique_ptr<StepPlan> plan{};
  size_t memory_limit = 0;  // in bytes, on the rank that has least
  /// Empty if the plan fits. Otherwise it is a message that says what to change.
  std::string problem{};
  std::vector<StageSize> stages{};
  Recompute recompute = Recompute::none;

  /// Returns the number of images in rank 0's largest micro-batch.
  int64_t micro_batch_size() const { return plan->partition().micro_batches_of(0).front().images; }
};

/// Plans the recipe's step with the largest micro-batch that fits every rank's device, unless the
/// recipe gives a size. `configs` comes from a Deployment, and the returned plan is for the first
/// of them. `reserved_bytes` of the device are left for something else, such as validation. All
/// ranks must call it, and all choose the same size.
FittedPlan fit_plan(const Recipe& recipe, Backend& backend, ProcessGroup& process_group,
                    const std::vector<ParallelConfig>& configs, size_t reserved_bytes);

}  // namespace passl
