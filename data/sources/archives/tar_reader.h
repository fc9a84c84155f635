#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>

struct archive;

/// Lists the members of a tar archive with libarchive, together with their offsets in the file.
namespace passl {

class GzipFile;

struct TarMember {
  std::string name;
  std::string target;  // the member that a link points to, or empty
  int64_t header = 0;  // a TarReader that starts at this offset reads this member first
  int64_t offset = 0;  // the offset of the member's content
  int64_t size = 0;
  bool is_sparse = false;  // whether the content is stored in pieces
};

/// Steps through the files of a tar archive, or of several joined end to end. Throws InputError.
class TarReader {
 public:
  explicit TarReader(const std::filesystem::path& path, int64_t start = 0);
  /// Makes the first pass through a gzipped archive. Offsets then count the inflated bytes.
  TarReader(std::filesystem::path path, GzipFile& inflated);
  TarReader(const TarReader&) = delete;
  TarReader& operator=(const TarReader&) = delete;

  /// Moves to the next file or link. Returns false at the end of the archive.
  bool next(TarMember& member);
  /// Reads `size` bytes of the member that `next` gave last.
  std::string content(int64_t size);

 private:
  void choose_format();
  void check_end() const;
  [[noreturn]] void damaged(std::string_view how) const;

  std::filesystem::path path_;
  int64_t length_;  // kUnknownLength for a gzipped archive
  int64_t start_;
  int64_t end_of_members_ = 0;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace passl
