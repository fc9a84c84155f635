#pragma once

// Small helpers for reading files, and for writing them so that a crash leaves no partial file in
// their place.

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/support/file_lock.h"

namespace passl {

/// Reads a whole file. Throws InputError if it cannot be read.
std::string read_file(const std::filesystem::path& path);

/// Reads up to `count` bytes from the start of a file. The result is empty if the file cannot be
/// read.
std::string read_start(const std::filesystem::path& path, size_t count);

/// Returns whether the path exists, and false if that cannot be found out.
bool is_there(const std::filesystem::path& path);

/// Returns whether both paths exist and lead to the same file.
bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b);

/// Makes a folder for output if there is none. Throws InputError if it cannot be written to.
void make_writable_folder(const std::filesystem::path& path);

/// Replaces a leading "~" with the home folder.
std::filesystem::path expand_home(const std::string& path);

/// Returns this user's folder for files that can be regenerated, or an empty path if there is no
/// home folder.
std::filesystem::path cache_folder();

/// Describes the error of the last system call that failed.
std::string last_system_error();

/// Writes a file that appears under its name only when it is complete and flushed to disk, at
/// `commit`. A path has one writer at a time. A second writer waits, or with `give_up` gets an
/// InputError.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path, FileLock::Patience patience = FileLock::wait);

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  /// Goes back to the start, for a header that depends on what follows it.
  void rewind();
  void commit();

 private:
  void check(bool succeeded) const;

  std::filesystem::path path_;
  std::filesystem::path partial_;
  FileLock lock_;  // held on the partial file
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

void write_atomically(const std::filesystem::path& path, std::string_view text);

}  // namespace passl
