#pragma once

#include "core/distributed/process_group.h"
#include "eval/features/health.h"
#include "jobs/output/metrics.h"
#include "recipe/recipe.h"
#include "train/step_result.h"

/// Measures a run's features without labels, and warns once if they collapse, which the loss alone
/// may not show.
namespace passl {

class HealthWatch {
 public:
  HealthWatch(const Recipe& recipe, ProcessGroup& process_group)
      : recipe_(recipe), process_group_(process_group) {}

  /// Whether the trainer should sample the features of `step`.
  bool is_due(int64_t step) const;
  /// Gathers the step's samples, and returns their spread and effective rank on rank 0. All ranks
  /// must call it.
  Metrics observe(int64_t step, const StepResult& result);
  bool has_warned() const { return has_warned_; }

 private:
  /// `full_rank` is the highest rank that the sampled matrix could have.
  void check_collapse(int64_t step, const Health& health, int64_t full_rank);

  const Recipe& recipe_;
  ProcessGroup& process_group_;
  int bad_in_a_row_ = 0;
  bool has_warned_ = false;
};

}  // namespace passl
