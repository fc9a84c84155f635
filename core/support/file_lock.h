#pragma once

#include <cstdint>
#include <filesystem>

namespace passl {

/// Keeps other processes out, on this host and on others, for as long as the object lives. It makes
/// the file, and removes it again. Where the file cannot be made, or the file system has no locks,
/// it keeps nobody out.
class FileLock {
 public:
  enum Patience : uint8_t { wait, give_up };

  FileLock(std::filesystem::path path, Patience patience);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  bool is_taken_by_another() const { return is_taken_; }
  /// Open for writing. Negative if the file could not be opened.
  int descriptor() const { return descriptor_; }

 private:
  bool is_still_at_path() const;

  std::filesystem::path path_;
  int descriptor_ = -1;
  bool is_taken_ = false;
};

}  // namespace passl
