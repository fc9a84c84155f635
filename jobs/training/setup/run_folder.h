#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/support/file_lock.h"

/// The files in a run's output folder, which docs/formats.md describes, and the folder's lock.
namespace passl {

class RunFolder {
 public:
  /// The subfolder that holds the states before the last one.
  static constexpr std::string_view kEarlierFolder = "earlier";

  explicit RunFolder(std::filesystem::path path) : path_(std::move(path)) {}

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path config() const { return path_ / "config.yaml"; }
  std::filesystem::path metrics() const { return path_ / "metrics.jsonl"; }
  std::filesystem::path state() const { return path_ / "last.safetensors"; }
  std::filesystem::path backbone() const { return path_ / "backbone.safetensors"; }
  /// This file holds the backbone before the first step. A run from random weights has none.
  std::filesystem::path start() const { return path_ / "start.safetensors"; }
  /// This file holds the backbone that validation found best. A run without validation has none.
  std::filesystem::path best() const { return path_ / "best.safetensors"; }
  /// This file holds the last backbone with its calibrated classifier, if the run has both.
  std::filesystem::path classifier() const { return path_ / "classifier.safetensors"; }
  std::filesystem::path report() const { return path_ / "report.html"; }
  std::filesystem::path trace() const { return path_ / "trace.json"; }
  std::filesystem::path engines() const { return path_ / "cudnn-engines.json"; }

  /// Returns where the last.safetensors of `step` is kept once a later one has replaced it.
  std::filesystem::path earlier_state(int64_t step) const;
  /// Returns the steps that have such a file, newest first.
  std::vector<int64_t> earlier_steps() const;
  /// Whether there is a last or an earlier state. It may still be damaged.
  bool has_state() const;
  /// Whether there is a config, metrics, a state or a backbone.
  bool holds_run() const;

  /// Writes config.yaml, with a first line that marks it as written by passl_train.
  void write_config(const std::string& yaml) const;
  /// Whether config.yaml is there without that mark, and so may be someone's only copy.
  bool has_foreign_config() const;

  /// Keeps other trainers out for as long as this object lives. Does nothing if there is no folder.
  void lock();
  /// Makes the folder if need be, and locks it. Refuses a run that has appeared in it since `lock`
  /// found no folder.
  void create();

 private:
  std::filesystem::path path_;
  std::optional<FileLock> lock_;
};

/// Whether `path` is a config.yaml that passl_train wrote, or a copy of one.
bool is_written_config(const std::filesystem::path& path);

/// Resolves the argument of a flag such as --checkpoint. A file stands for itself. A run's folder
/// stands for its last.safetensors, or failing that for its backbone.safetensors.
std::filesystem::path find_checkpoint(const std::string& path);

}  // namespace passl
