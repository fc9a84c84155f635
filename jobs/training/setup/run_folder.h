#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/support/file_lock.h"

namespace passl {

/// The output folder of a run (docs/formats.md).
class RunFolder {
 public:
  explicit RunFolder(std::filesystem::path path) : path_(std::move(path)) {}

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path config() const { return path_ / "config.yaml"; }
  std::filesystem::path metrics() const { return path_ / "metrics.jsonl"; }
  std::filesystem::path state() const { return path_ / "last.safetensors"; }
  std::filesystem::path backbone() const { return path_ / "backbone.safetensors"; }
  /// The backbone before the first step, if that was not random.
  std::filesystem::path start() const { return path_ / "start.safetensors"; }
  std::filesystem::path report() const { return path_ / "report.html"; }

  std::filesystem::path trace() const { return path_ / "trace.json"; }
  std::filesystem::path engines() const { return path_ / "cudnn-engines.json"; }
  /// What last.safetensors was at that step.
  std::filesystem::path earlier_state(int64_t step) const;
  /// The steps that have one, newest first.
  std::vector<int64_t> earlier_steps() const;
  bool has_state() const;

  /// Whether any of the first four is there.
  bool holds_run() const;

  /// Writes config.yaml, marked as ours.
  void write_config(const std::string& yaml) const;
  /// Whether config.yaml is there without that mark, and so may be someone's only copy.
  bool has_foreign_config() const;

  /// Keeps other trainers out for as long as this object lives. Does nothing if there is no folder.
  void lock();
  /// Makes the folder if need be, and locks it.
  void create();

 private:
  std::filesystem::path path_;
  std::optional<FileLock> lock_;
};

/// Whether that is a config.yaml which passl_train wrote, or a copy of one.
bool is_written_config(const std::filesystem::path& path);

/// What --checkpoint or --resume means: the file itself, or the newest weights in a run's folder.
std::filesystem::path find_checkpoint(const std::string& path);

}  // namespace passl
