#pragma once

#include <future>
#include <optional>

#include "jobs/training/setup/run_folder.h"
#include "train/snapshot.h"
#include "weights/safetensors.h"

/// Writes a run's last.safetensors and backbone.safetensors, and keeps a few earlier states.
namespace passl {

/// Each file is replaced atomically, so a process that is killed at any moment leaves whole files.
class CheckpointWriter {
 public:
  /// What is stored beside the tensors.
  struct Header {
    int64_t step = 0;
    Metadata state{};     // goes into last.safetensors
    Metadata backbone{};  // goes into backbone.safetensors
  };

  /// `kept` counts the states to keep, the last included. `saved_step` is the step of the folder's
  /// last.safetensors, if that file is there and whole.
  CheckpointWriter(const RunFolder& folder, int64_t kept, std::optional<int64_t> saved_step)
      : folder_(folder), kept_(kept), saved_step_(saved_step) {}

  /// Waits for any earlier save, and then writes both files.
  void write(const Store& store, const Header& header);
  /// Waits for any earlier save, and then writes both files on another thread.
  void write_in_background(std::unique_ptr<Snapshot> snapshot, Header header);

  /// Waits for the save in the background, if there is one, and rethrows its failure.
  void wait();
  /// Returns true once for a background save that has ended, or rethrows its failure. It never
  /// blocks.
  bool has_just_finished();

 private:
  void write_files(const Store& store, const Header& header);

  const RunFolder& folder_;
  int64_t kept_;
  std::optional<int64_t> saved_step_;
  std::future<void> background_;  // declared last, so that it ends before the rest is destroyed
};

}  // namespace passl
