#pragma once

#include <optional>

#include "jobs/report/run_report.h"
#include "jobs/train.h"
#include "jobs/training/monitoring/profiler.h"
#include "jobs/training/monitoring/progress.h"
#include "jobs/training/run_context.h"

/// One front for all that a run records: the console, metrics.jsonl, the report and the profile.
namespace passl {

/// Every rank has a log, so that callers need not ask which rank they are on. Only the writer's log
/// produces output. None of its functions is a collective.
class RunLog {
 public:
  /// Opens the files for a run that continues after `first_step`. `profiler` may be null.
  RunLog(const RunContext& context, int64_t first_step, Profiler* profiler);

  /// Returns the scores of step 0 that an earlier process of this run logged, if it logged any.
  Metrics earlier_start_scores() const;
  /// Logs the validation of the starting weights as step 0.
  void record_start(const Metrics& scores);
  /// Counts a step, and logs it if it is due. Returns the numbers that were logged, if any.
  Metrics record_step(const StepReport& report, Metrics health, const Metrics& scores);
  /// Adds the time on `watch` to a field of the next line, such as "save_seconds".
  void add_time(const char* key, const Stopwatch& watch);
  /// Lets the report use the backbone that has just been saved.
  void record_new_backbone();
  /// Tells the profiler that all the work of a step is done, its logging and saving included.
  void end_step();

  /// Closes metrics.jsonl and clears the status line. Returns the images per second over all steps.
  double end_steps();
  void set_counts(const DataCounts& counts);
  /// Writes the final report and the profile. A log that is destroyed without this call marks the
  /// run as failed in the report.
  void close(int64_t steps);

  /// The result is empty unless an asynchronous server has made a step.
  const std::optional<StalenessSummary>& staleness() const { return staleness_; }

 private:
  void record_staleness(const StepResult& result, Metrics& figures);
  /// Passes the console's new warnings to the next line of the metrics, and to the report.
  void forward_warnings();
  /// Calls `action` with the report, if there is one, and counts its time as "report_seconds".
  template <class Action>
  void update_report(const Action& action);
  void write_profile() const;

  RunContext context_;
  Profiler* profiler_;
  std::optional<Progress> progress_;
  std::optional<RunReport> report_;
  std::optional<StalenessSummary> staleness_;
  double updates_seen_ = 0;  // the number of values in the mean staleness
};

}  // namespace passl
