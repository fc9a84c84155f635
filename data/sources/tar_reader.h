#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>

struct archive;

namespace passl {

struct TarMember {
  std::string name;
  std::string target;  // if it is a link
  int64_t header = 0;  // where a TarReader must start to meet it first
  int64_t offset = 0;  // of its bytes
  int64_t size = 0;
  bool is_sparse = false;  // then its bytes do not lie in one piece
};

/// Steps through the files of an uncompressed tar archive, or of several joined end to end. Throws
/// InputError.
class TarReader {
 public:
  explicit TarReader(const std::filesystem::path& path, int64_t start = 0);
  TarReader(const TarReader&) = delete;
  TarReader& operator=(const TarReader&) = delete;

  /// False at the end.
  bool next(TarMember& member);
  /// Of the member that `next` gave last.
  std::string content(int64_t size);

 private:
  void check_end() const;
  [[noreturn]] void damaged(std::string_view how) const;

  std::filesystem::path path_;
  int64_t length_;
  int64_t start_;
  int64_t end_of_members_ = 0;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace passl
