#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace passl {

/// What listing a folder or a tar file found, kept in the user's cache folder until any file or
/// folder that it was read from changes. Every failure here only means listing again.
class IndexCache {
 public:
  explicit IndexCache(const std::filesystem::path& source);

  std::optional<std::string> load() const;
  /// To be called before reading `path`.
  void depend_on(const std::filesystem::path& path);
  /// Small indexes are quick to make again, and are not kept.
  void save(std::string_view index, int64_t images) const;

 private:
  std::filesystem::path file_;
  std::string stamps_;
  bool is_settled_ = true;
};

/// Takes the text up to the next zero byte, and that byte, off the front of `rest`.
std::string_view take_field(std::string_view& rest);

}  // namespace passl
