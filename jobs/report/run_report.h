#pragma once

#include <optional>

#include "core/support/stopwatch.h"
#include "jobs/datasets/data_counts.h"
#include "jobs/report/events.h"
#include "jobs/report/history.h"
#include "jobs/training/setup/run_setup.h"

/// Keeps a run's report.html and its TensorBoard events up to date.
namespace passl {

/// These sections are known only after the run has ended, so its page has a slot for each.
constexpr std::string_view kVerdictSlot = "verdict";
constexpr std::string_view kClassifierSlot = "classifier";

/// Fills a slot of a run's report.html, if the run wrote one. A failure to write is only a warning.
void fill_report_slot(const std::filesystem::path& report, std::string_view name,
                      const std::string& html);

/// A failure to write either is only a warning, since the report must not cost the run.
class RunReport {
 public:
  /// metrics.jsonl must hold no step past `steps_taken`. `setup` must outlive this object.
  RunReport(const RunSetup& setup, int64_t steps_taken);
  RunReport(const RunReport&) = delete;
  RunReport& operator=(const RunReport&) = delete;
  /// Marks the run as failed, unless `finish` has been called.
  ~RunReport();

  /// Takes a line that has been added to metrics.jsonl, and rewrites the page now and then.
  void observe(const Metrics& line);
  void warn(const std::string& text);
  void set_counts(const DataCounts& counts) { counts_ = counts.words(""); }
  /// Searches for nearest neighbours with the saved backbone. The next write of the page shows
  /// them.
  void find_neighbours();
  /// Searches again and rewrites the page, if that keeps the searches to about 2% of the run's
  /// time.
  void update_neighbours_if_due();
  /// Writes the final page. `state` is a word for how the run ended, such as "done".
  void finish(int64_t steps, const std::string& state);

 private:
  /// The latest search for nearest neighbours.
  struct NeighbourSearch {
    std::string section{};  // HTML
    double seconds = 0;     // that it took
    Stopwatch since_end{};
  };

  /// Runs `action`. The first failure of any action gives a warning, and later ones are silent.
  void attempt(const std::function<void()>& action);
  void write(const std::string& state);
  std::string summary() const;
  /// Draws a chart for each pair of a metric's key and a title.
  std::string curves(const std::vector<std::pair<const char*, const char*>>& titles) const;
  std::string time_spent() const;

  const RunSetup& setup_;
  int64_t steps_;
  History history_;
  std::optional<EventFile> events_;
  std::string views_;  // the HTML of the sample views, which is made once
  NeighbourSearch neighbours_;
  std::vector<std::string> warnings_;
  std::string counts_;
  Stopwatch since_written_;
  bool is_finished_ = false;
  bool has_failed_ = false;
};

}  // namespace passl
