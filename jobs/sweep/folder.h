#pragma once

#include <filesystem>
#include <optional>

#include "core/support/file_lock.h"
#include "jobs/output/metrics.h"
#include "recipe/sweep.h"

namespace passl {

/// All that a trial's process, or a table, needs to know of a sweep.
struct SweepPlan {
  struct Trial {
    std::vector<std::string> values;
    int64_t steps = 0;   // if it is never stopped
    std::string data{};  // its fingerprint
  };

  std::vector<std::string> keys{};
  Judging judging{};
  std::vector<Trial> trials{};
  std::string probe_data{};          // its fingerprints
  bool is_of_first_release = false;  // then all its trials keep that release's defaults

  /// That a trial has taken by the end of a round. Both count from 0.
  int64_t steps_by(size_t trial, int64_t round) const;
  /// As in "optimizer.lr=0.1 seed=2".
  std::string describe(size_t trial) const;
};

/// As in "007", from 1.
std::string trial_name(size_t trial);

/// The output folder of a sweep (docs/formats.md). Each fact is a file that appears whole, so a
/// sweep can be killed at any moment, and its trials can run on many machines.
class SweepFolder {
 public:
  explicit SweepFolder(const std::string& path);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path trial(size_t trial) const { return path_ / "trials" / trial_name(trial); }
  std::filesystem::path recipe(size_t index) const { return trial(index) / "recipe.yaml"; }
  std::filesystem::path log(size_t index) const { return trial(index) / "log.txt"; }
  std::filesystem::path results_lock() const { return path_ / ".results.lock"; }

  /// Nothing if the folder holds no sweep. Refuses one whose files a sweep would overwrite.
  std::optional<SweepPlan> read_plan() const;
  void write_plan(const SweepPlan& plan) const;

  std::optional<Metrics> scores(size_t index, int64_t round) const;
  void write_scores(size_t index, int64_t round, const Metrics& scores) const;

  /// Empty unless the trial has failed in that round.
  std::string failure(size_t index, int64_t round) const;
  /// An empty reason lets the trial be tried again.
  void write_failure(size_t index, int64_t round, const std::string& reason) const;

 private:
  std::filesystem::path scores_path(size_t index, int64_t round) const;
  std::filesystem::path failure_path(size_t index, int64_t round) const;

  std::filesystem::path path_;
};

}  // namespace passl
