#pragma once

#include "jobs/sweep/folder.h"
#include "recipe/recipe.h"

namespace passl {

/// The sweep that a folder holds already, if any. It refuses whatever would put scores into one
/// table that do not belong together. Data is known by its fingerprint, so it may move.
class EarlierSweep {
 public:
  explicit EarlierSweep(const SweepFolder& folder)
      : folder_(folder), plan_(folder.read_plan().value_or(SweepPlan{})) {}

  bool is_of_first_release() const { return plan_.is_of_first_release; }

  /// Its trials and keys in their order, and then any new trials.
  std::vector<std::vector<Override>> arrange(const Sweep& sweep) const;
  /// `read` resolves the trial's saved recipe on the present data.
  void check_trial(size_t trial, const SweepPlan::Trial& entry, const Recipe& recipe,
                   const std::function<Recipe(const Setting&)>& read) const;
  void check_judging(const SweepPlan& now) const;

 private:
  const SweepFolder& folder_;
  SweepPlan plan_;
};

}  // namespace passl
