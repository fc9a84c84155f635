#pragma once

#include "jobs/sweep/folder.h"
#include "recipe/recipe.h"

/// Checks a sweep against the one that its output folder already holds, so that it can continue it.
namespace passl {

/// The sweep that a folder already holds, if there is one. Its checks refuse any change that would
/// put incomparable scores into one table. Data is identified by its fingerprint, so it may move.
class EarlierSweep {
 public:
  explicit EarlierSweep(const SweepFolder& folder)
      : folder_(folder), plan_(folder.read_plan().value_or(SweepPlan{})) {}

  bool is_of_first_release() const { return plan_.is_of_first_release; }

  /// Returns the trials of `sweep`, with the folder's trials first and in their old order, so that
  /// they keep their numbers. The keys keep their old order too.
  std::vector<std::vector<Override>> arrange(const Sweep& sweep) const;
  /// Refuses a trial that has begun, if its recipe or its data has changed since. `read` resolves
  /// the trial's saved recipe on the present data.
  void check_trial(size_t trial, const SweepPlan::Trial& entry, const Recipe& recipe,
                   const std::function<Recipe(const Setting&)>& read) const;
  /// Refuses a change of the halving, or of the probe once any trial has been scored.
  void check_judging(const SweepPlan& now) const;

 private:
  const SweepFolder& folder_;
  SweepPlan plan_;
};

}  // namespace passl
