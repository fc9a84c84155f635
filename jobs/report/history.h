#pragma once

#include <filesystem>

#include "jobs/output/metrics.h"
#include "jobs/report/chart.h"

/// A run's metrics, held in bounded memory for its charts.
namespace passl {

/// Keeps a few hundred points for each metric. When they run out, neighbouring points are averaged
/// in pairs.
class History {
 public:
  History() = default;
  /// Reads a metrics.jsonl. The history is empty if there is no such file.
  explicit History(const std::filesystem::path& path);

  /// Adds the finite values of a line. A line without a "step" is ignored.
  void add(const Metrics& line);

  /// Returns a metric's points, with the step as x.
  std::vector<html::Point> curve(const std::string& key) const;
  /// Returns the sum of a metric over all lines.
  double total(const std::string& key) const;
  /// Returns the last finite value of each metric.
  const Metrics& latest() const { return latest_; }
  /// Returns the scores in the line of step 0, if there is such a line.
  const Metrics& start_scores() const { return start_scores_; }
  /// Returns the warnings that the file held.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  /// Sums over consecutive lines, which are drawn as one point.
  struct Bin {
    double steps = 0;
    double values = 0;
    int64_t lines = 0;
  };
  /// The bins of one metric.
  struct Track {
    std::vector<Bin> bins;
    int64_t lines_in_bin = 1;  // the lines that make a bin full
  };

  std::map<std::string, Track> tracks_;
  Metrics latest_;
  Metrics start_scores_;
  std::vector<std::string> warnings_;
};

}  // namespace passl
