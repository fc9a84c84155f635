#pragma once

// A file that is being downloaded, and the test of its checksum.

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace passl::hub {

/// Returns whether an ETag has the form of a SHA-256 or SHA-1 checksum, as the hub's own do.
bool is_checksum(std::string_view etag);

/// Collects a file's bytes under the name DESTINATION.incomplete. What has arrived stays there when
/// the process fails or is killed, and the next object for that destination starts from it.
class PartialFile {
 public:
  explicit PartialFile(std::filesystem::path destination);
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;
  ~PartialFile();

  /// Returns how many bytes there are so far.
  int64_t size() const { return size_; }
  /// Fails unless the disk has room for the file to grow to `total` bytes.
  void require_room(int64_t total) const;
  /// If the write fails, this deletes the file, so that a full disk does not stay full.
  void append(std::string_view bytes);
  /// Starts again with an empty file.
  void clear();
  /// Reads the file back, and compares it with an ETag for which `is_checksum` holds.
  bool has_checksum(const std::string& etag) const;
  /// Flushes the file to disk, and gives it its final name.
  void commit();

 private:
  void open_file();
  bool is_still_at_path() const;
  [[noreturn]] void fail_to_write();

  std::filesystem::path destination_;
  std::filesystem::path path_;
  int descriptor_ = -1;
  int64_t size_ = 0;
};

}  // namespace passl::hub
