#pragma once

#include <filesystem>
#include <fstream>
#include <set>

#include "core/support/stopwatch.h"
#include "jobs/output/json.h"
#include "recipe/recipe.h"
#include "train/loop.h"

namespace passl {

/// Tells people (on standard error) and scripts (in metrics.jsonl) how a run is going.
class Progress {
 public:
  /// Drops whatever `metrics` holds past `first_step`, since those steps will be taken again.
  Progress(const Recipe& recipe, std::filesystem::path metrics, int64_t first_step);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// A step with `scores` is always logged. Returns the numbers that were, if any.
  Metrics observe(const StepReport& report, const Metrics& health = {}, const Metrics& scores = {});
  /// Writes the line of step 0, and returns its numbers.
  Metrics log_start(const Metrics& scores);
  /// Those of an earlier process, if it logged any.
  const Metrics& start_scores() const { return start_scores_; }
  /// For the next line, unless an earlier one has it.
  void add_warning(const std::string& text);
  /// Adds to a key of the next line.
  void spend(const std::string& key, double seconds) { spent_[key] += seconds; }

  /// Over all steps seen; time spent saving is left out.
  double images_per_second() const { return rate(whole_); }

 private:
  struct Totals {
    double steps = 0;
    double seconds = 0;
    double wait_seconds = 0;

    /// `keep` below 1 lets old steps fade.
    void add(const StepReport& report, double keep = 1);
    double wait_share() const { return wait_seconds / seconds; }
  };

  double rate(const Totals& totals) const;
  int64_t epoch_of(int64_t step) const { return ceil_div(step, recipe_.clock.steps_per_epoch); }
  Metrics log(const StepReport& report, const Metrics& health, const Metrics& scores);
  Metrics write(JsonObject line);
  std::string pace(const StepReport& report) const;

  const Recipe& recipe_;
  std::filesystem::path path_;
  std::ofstream metrics_;
  Totals whole_;
  Totals recent_;
  Totals since_log_;
  Metrics spent_;
  Metrics start_scores_;
  std::set<std::string> known_warnings_;
  Setting new_warnings_{Setting::list};
  Stopwatch since_drawn_;
};

}  // namespace passl
