#pragma once

// A cache on disk of the results of autotuning.

#include <filesystem>
#include <optional>
#include <string>

namespace passl::cuda {

/// Records the engines that were fastest on this machine. A second run then takes the same engines
/// as the first, so it gives the same bits and starts sooner.
///
/// Each key has its own file, which is never replaced unless it is damaged. When several processes
/// time a problem at once, as ranks and a sweep's trials do, the first to finish therefore decides
/// for all.
class EngineCache {
 public:
  /// If the path is empty, or the folder cannot be written to, nothing is kept.
  explicit EngineCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::optional<std::string> find(const std::string& key) const;
  /// Records `engine` unless the key has an entry already. Returns the key's engine, which may be
  /// another process's choice.
  std::string propose(const std::string& key, const std::string& engine) const;

 private:
  std::filesystem::path file_of(const std::string& key) const;

  std::filesystem::path folder_;
};

}  // namespace passl::cuda
