#pragma once

#include <future>
#include <optional>

#include "jobs/training/setup/run_folder.h"
#include "train/snapshot.h"
#include "weights/safetensors.h"

namespace passl {

/// Writes a run's checkpoints, and keeps the last few. However it is cut short, the folder holds a
/// whole one of each.
class Saver {
 public:
  /// What goes with the tensors.
  struct Labels {
    int64_t step;
    Metadata state;
    Metadata backbone;
  };

  /// `saved` is the step of the folder's last.safetensors, if that is there and whole.
  Saver(const RunFolder& folder, int64_t kept, std::optional<int64_t> saved)
      : folder_(folder), kept_(kept), saved_(saved) {}

  /// Each of these two waits for the save before it.
  void save(const Store& store, const Labels& labels);
  void save_in_background(std::unique_ptr<Snapshot> snapshot, Labels labels);

  /// Rethrows what a save in the background has failed with. `has_just_saved` does not wait, and
  /// says so once of a save that has ended.
  void wait();
  bool has_just_saved();

 private:
  void write(const Store& store, const Labels& labels);

  const RunFolder& folder_;
  int64_t kept_;
  std::optional<int64_t> saved_;
  std::future<void> under_way_;  // last, so that it ends before the rest is destroyed
};

}  // namespace passl
