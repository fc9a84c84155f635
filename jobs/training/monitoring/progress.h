#pragma once

#include <filesystem>
#include <fstream>
#include <set>
#include <vector>

#include "core/support/stopwatch.h"
#include "jobs/output/json.h"
#include "recipe/recipe.h"
#include "train/loop.h"

/// Tells people how a run is going, on standard error, and scripts, in metrics.jsonl.
namespace passl {

constexpr const char* kValidationSeconds = "validation_seconds";

class Progress {
 public:
  /// Drops the lines of `metrics` past `first_step`, since those steps will be taken again.
  Progress(const Recipe& recipe, std::filesystem::path metrics, int64_t first_step);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Counts a step and redraws the status line. It logs every `log_every`-th step, the last step,
  /// a skipped step and any step with `scores`. Returns the numbers that it logged, if any.
  Metrics observe(const StepReport& report, const Metrics& health, const Metrics& scores);
  /// Writes the line of step 0, and returns its numbers.
  Metrics log_start(const Metrics& scores);
  /// Returns the scores of step 0 that the file already held when it was opened.
  const Metrics& start_scores() const { return start_scores_; }
  /// Adds a warning to the next line, unless an earlier line has the same one.
  void add_warning(const std::string& text);
  /// Adds `seconds` to a field of the next line.
  void add_time(const std::string& key, double seconds);

  /// Returns the speed over all observed steps. Time spent saving or validating is left out.
  double images_per_second() const { return rate(whole_); }

 private:
  /// Sums over a range of steps.
  struct Totals {
    double steps = 0;
    double seconds = 0;
    double wait_seconds = 0;  // the part of `seconds` that was spent waiting for the loader

    /// Multiplies the sums by `keep` first, so that a value below 1 makes old steps fade.
    void add(const StepReport& report, double keep = 1);
    double wait_share() const { return wait_seconds / seconds; }
  };

  /// Returns images per second.
  double rate(const Totals& totals) const;
  int64_t epoch_of(int64_t step) const { return ceil_div(step, recipe_.clock.steps_per_epoch); }
  Metrics log(const StepReport& report, const Metrics& health, const Metrics& scores);
  /// Appends `line` to the file with any new warnings, and returns its finite numbers.
  Metrics write(Json line);
  /// Formats the loss, the recent speed and the time that is left, validations included.
  std::string pace(const StepReport& report) const;

  const Recipe& recipe_;
  std::filesystem::path path_;
  std::ofstream metrics_;
  Totals whole_;
  Totals recent_;
  Totals since_log_;
  Metrics times_;                  // the seconds of each activity since the last line
  double validation_seconds_ = 0;  // that the latest one took
  Metrics start_scores_;
  std::set<std::string> known_warnings_;
  std::vector<std::string> new_warnings_;
  Stopwatch since_drawn_;
};

}  // namespace passl
