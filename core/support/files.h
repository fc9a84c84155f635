#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/support/file_lock.h"

namespace passl {

/// A whole file. Throws InputError if it cannot be read.
std::string read_file(const std::filesystem::path& path);

/// At most `count` bytes from the start of a file; none if it cannot be read.
std::string read_start(const std::filesystem::path& path, size_t count);

/// Whether the path exists; false also if that cannot be found out.
bool is_there(const std::filesystem::path& path);

/// Whether both exist, and are one file.
bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b);

/// Makes a folder for output if there is none. Throws InputError if it cannot be written to.
void make_writable_folder(const std::filesystem::path& path);

/// Replaces a leading "~" with the home folder.
std::filesystem::path expand_home(const std::string& path);

/// This user's folder for files that can be made again. Empty if there is no home folder.
std::filesystem::path cache_folder();

/// What the last failed system call reported.
std::string last_system_error();

/// A file that appears under its name complete and flushed to disk, or not at all. It has
/// one writer at a time: another waits, or with `give_up` is refused by an InputError.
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
  FileLock lock_;  // on the partial file
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

void write_atomically(const std::filesystem::path& path, std::string_view text);

}  // namespace passl
