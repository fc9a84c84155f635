// Short runs of shrunken methods, for checking that every layout takes the same steps.
#pragma once

#include "recipe/recipe.h"
#include "tests/checks/steps.h"

namespace passl::test {

/// Lists every registered method, and then variants whose options lead to a different graph.
std::vector<std::string> methods_and_variants();
/// Leaves out those that run on a ViT or a ConvNeXt.
std::vector<std::string> methods_and_variants_on_resnets();

/// Returns a method or variant with its own defaults, but tiny sizes. Its 26 images divide unevenly
/// into `groups` batch-norm groups, or into more if the method needs more.
TrainingSettings tiny(const std::string& method, int64_t groups, const std::string& precision);

/// Takes three steps, and records every loss, every raw gradient and the final state. If `later` is
/// given, the run is saved to `file` after the first step, and continued in that layout.
struct Trajectory {
  Trajectory(const TrainingSettings& settings, const ParallelConfig& parallel_config,
             const ParallelConfig* later = nullptr, const std::string& file = "");

  /// Returns the largest difference in any number.
  double distance_to(const Trajectory& other) const;

  Values losses;
  Values gradients;
  Values state;
};

/// Fills in only as much of a recipe as a Deployment reads.
Recipe recipe_for(const TrainingSettings& settings, const Parallelism& parallel);

}  // namespace passl::test
