#pragma once

#include <filesystem>

#include "jobs/output/metrics.h"
#include "jobs/report/chart.h"

namespace passl {

/// A run's metrics, in bounded memory: neighbouring lines are averaged as they grow in number.
class History {
 public:
  History() = default;
  /// From metrics.jsonl, if there is one.
  explicit History(const std::filesystem::path& path);

  void add(const Metrics& line);

  /// By step.
  std::vector<html::Point> curve(const std::string& key) const;
  double total(const std::string& key) const;
  const Metrics& latest() const { return latest_; }
  /// Of step 0, if it has a line.
  const Metrics& start_scores() const { return start_scores_; }
  /// Those in the file.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  struct Bin {
    double steps = 0;  // both are sums
    double values = 0;
    int64_t lines = 0;
  };
  struct Track {
    std::vector<Bin> bins;
    int64_t lines_in_bin = 1;
  };

  std::map<std::string, Track> tracks_;
  Metrics latest_;
  Metrics start_scores_;
  std::vector<std::string> warnings_;
};

}  // namespace passl
