#pragma once

#include "core/distributed/process_group.h"
#include "jobs/output/metrics.h"
#include "recipe/recipe.h"

namespace passl {

/// Measures the features without labels, and warns once if they collapse.
class HealthWatch {
 public:
  HealthWatch(const Recipe& recipe, ProcessGroup& process_group)
      : recipe_(recipe), process_group_(process_group) {}

  bool is_due(int64_t step) const;
  /// All ranks must call it; only the first gets figures.
  Metrics observe(int64_t step, const StepResult& result);
  bool has_warned() const { return has_warned_; }

 private:
  void judge(int64_t step, double spread, double rank, int64_t most_rank);

  const Recipe& recipe_;
  ProcessGroup& process_group_;
  int bad_in_a_row_ = 0;
  bool has_warned_ = false;
};

}  // namespace passl
