#pragma once

// An advisory lock between processes, held through a file.

#include <cstdint>
#include <filesystem>

namespace passl {

/// Excludes other processes, on this host and on others, for as long as the object lives. It
/// creates the file, and removes it on release. If the file cannot be created, or the file system
/// has no locks, it excludes nobody.
class FileLock {
 public:
  /// What to do if another process holds the lock.
  enum Patience : uint8_t { wait, give_up };

  FileLock(std::filesystem::path path, Patience patience);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  bool is_taken_by_another() const { return is_taken_; }
  /// Returns the file's descriptor, which is open for writing, or a negative number if the file
  /// could not be opened.
  int descriptor() const { return descriptor_; }

 private:
  bool is_still_at_path() const;

  std::filesystem::path path_;
  int descriptor_ = -1;
  bool is_taken_ = false;
};

}  // namespace passl
