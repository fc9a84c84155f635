#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace passl::cuda {

/// The engines that have won a timing on this machine. With it, a second run takes the same engines
/// as the first, and so gives the same bits, and starts sooner.
///
/// Each key has a file, which is never replaced. Of several processes that time a problem at once,
/// as ranks and a sweep's trials do, the first to finish thus decides for all.
class EngineCache {
 public:
  /// If the folder is empty or cannot be written to, nothing is kept.
  explicit EngineCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::optional<std::string> find(const std::string& key) const;
  /// Returns the engine that stands afterwards, which may be another process's.
  std::string propose(const std::string& key, const std::string& engine) const;

 private:
  std::filesystem::path file_of(const std::string& key) const;

  std::filesystem::path folder_;
};

}  // namespace passl::cuda
