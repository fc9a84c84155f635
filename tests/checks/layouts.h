#pragma once

#include "recipe/recipe.h"
#include "tests/checks/steps.h"

namespace passl::test {

/// Every registered method, and then those options that give one another graph.
std::vector<std::string> methods_and_variants();

/// One of those with its own defaults, shrunk. Its 26 images go unevenly into `groups`.
TrainingSettings tiny(const std::string& method, int64_t groups, const std::string& precision);

/// Three steps, with every loss and raw gradient and then the whole state. If `later` is
/// given, the run is saved to `file` after the first step, and continued with that division.
struct Trajectory {
  Trajectory(const TrainingSettings& settings, const ParallelConfig& parallel_config,
             const ParallelConfig* later = nullptr, const std::string& file = "");

  /// The largest difference in any number.
  double distance_to(const Trajectory& other) const;

  Values losses;
  Values gradients;
  Values state;
};

/// Enough of a recipe for a Deployment.
Recipe recipe_for(const TrainingSettings& settings, const Parallelism& parallel);

}  // namespace passl::test
