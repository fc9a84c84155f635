#pragma once

#include <filesystem>
#include <optional>

#include "core/support/file_lock.h"
#include "jobs/output/metrics.h"
#include "recipe/sweep.h"

/// A sweep's state on disk. Trials and rounds count from 0 here, and from 1 in names and messages.
namespace passl {

/// The content of plan.json: everything about a sweep that a trial's process or a table needs.
struct SweepPlan {
  struct Trial {
    std::vector<std::string> values{};  // one for each of `keys`
    int64_t steps = 0;                  // of the whole run, if halving never stops it
    std::string data{};                 // the fingerprint of its training images
  };

  std::vector<std::string> keys{};  // the recipe keys that vary
  Judging judging{};
  std::vector<Trial> trials{};
  std::string probe_data{};          // the fingerprints of the probe's images
  bool is_of_first_release = false;  // if so, all its trials keep that release's defaults

  /// Returns how many steps a trial has taken by the end of a round.
  int64_t steps_by(size_t trial, int64_t round) const;
  /// Returns a trial's values, as in "optimizer.lr=0.1 seed=2".
  std::string describe(size_t trial) const;
};

/// Returns the name of a trial, which is "001" for trial 0.
std::string trial_name(size_t trial);

/// The output folder of a sweep (docs/formats.md). Each fact is a file that is written atomically,
/// so a sweep can be killed at any moment, and its trials can run on many machines.
class SweepFolder {
 public:
  explicit SweepFolder(const std::string& path);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path trial(size_t trial) const { return path_ / "trials" / trial_name(trial); }
  std::filesystem::path recipe(size_t index) const { return trial(index) / "recipe.yaml"; }
  std::filesystem::path log(size_t index) const { return trial(index) / "log.txt"; }
  std::filesystem::path trial_lock(size_t index) const { return trial(index) / ".lock"; }
  std::filesystem::path results_lock() const { return path_ / ".results.lock"; }

  /// Returns nothing if the folder holds no sweep. Refuses a folder that has no plan, but has files
  /// that a sweep would overwrite.
  std::optional<SweepPlan> read_plan() const;
  void write_plan(const SweepPlan& plan) const;

  /// Returns nothing unless the trial has finished that round.
  std::optional<Metrics> scores(size_t index, int64_t round) const;
  void write_scores(size_t index, int64_t round, const Metrics& scores) const;

  /// Returns why the trial failed in that round, or an empty string if it did not.
  std::string failure(size_t index, int64_t round) const;
  /// An empty reason clears the failure, so that the trial is tried again.
  void write_failure(size_t index, int64_t round, const std::string& reason) const;

 private:
  std::filesystem::path scores_path(size_t index, int64_t round) const;
  std::filesystem::path failure_path(size_t index, int64_t round) const;

  std::filesystem::path path_;
};

}  // namespace passl
