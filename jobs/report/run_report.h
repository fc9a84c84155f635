#pragma once

#include <optional>

#include "core/support/stopwatch.h"
#include "jobs/datasets/data_counts.h"
#include "jobs/report/events.h"
#include "jobs/report/history.h"
#include "jobs/training/setup/run_setup.h"

namespace passl {

/// Keeps a run's report.html and TensorBoard events. A failure to do so is a warning, since it must
/// not cost the run.
class RunReport {
 public:
  /// metrics.jsonl must hold no step past `steps_taken`. `setup` must outlive this.
  RunReport(const RunSetup& setup, int64_t steps_taken);
  RunReport(const RunReport&) = delete;
  RunReport& operator=(const RunReport&) = delete;
  ~RunReport();

  /// For each line that is added to metrics.jsonl.
  void observe(const Metrics& line);
  void warn(const std::string& text);
  void set_counts(const DataCounts& counts) { counts_ = counts.words(""); }
  /// There is a new backbone. Looking for neighbours with it takes about 2% of the run's time.
  void note_save(bool is_last);
  /// `state` says how the run ended.
  void finish(int64_t steps, const std::string& state);

 private:
  void attempt(const std::function<void()>& action);
  void write(const std::string& state);
  std::string summary() const;
  std::string curves(const std::vector<std::pair<const char*, const char*>>& titles) const;
  std::string time_spent() const;

  const RunSetup& setup_;
  int64_t steps_;
  History history_;
  std::optional<EventFile> events_;
  std::string views_;
  std::string neighbours_;
  std::vector<std::string> warnings_;
  std::string counts_;
  Stopwatch since_written_;
  Stopwatch since_search_;
  double search_seconds_ = 0;
  bool is_finished_ = false;
  bool has_complained_ = false;
};

}  // namespace passl
