#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// Keeps the listing of a large folder or tar shard on disk, so that opening it again is fast.
namespace passl {

/// The stored listing of one source, in the user's cache folder. It is valid until any file or
/// folder that it was made from changes. No failure here is an error, since the source can always
/// be listed again.
class IndexCache {
 public:
  explicit IndexCache(const std::filesystem::path& source);

  /// Returns the stored index, or nothing if it is missing, damaged or out of date.
  std::optional<std::string> load() const;
  /// Records the state of `path`. Call this before reading it, so that a change during the read
  /// makes the index stale.
  void depend_on(const std::filesystem::path& path);
  /// Stores the index, unless it is small enough to be made again quickly.
  void save(std::string_view index, int64_t images) const;

 private:
  std::filesystem::path file_;
  std::string stamps_;
  /// Whether every recorded path has been unchanged for long enough to trust its time stamp.
  bool is_stable_ = true;
};

/// Removes the text up to the next zero byte, and that byte, from the front of `rest`, and returns
/// the text. Indexes and packs store their strings as such fields.
std::string_view take_field(std::string_view& rest);

}  // namespace passl
