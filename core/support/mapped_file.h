#pragma once
// A file that is mapped into memory for reading.

#include <filesystem>
#include <string>
#include <string_view>

namespace passl {

class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  /// Why the file could not be mapped, or "" if it was. The bytes are then empty.
  const std::string& problem() const { return problem_; }
  std::string_view bytes() const { return bytes_; }
  /// Stops counting the pages read so far as this process's memory. They can still be read.
  void release_pages() const;

 private:
  std::string_view bytes_;
  std::string problem_;
};

}  // namespace passl
