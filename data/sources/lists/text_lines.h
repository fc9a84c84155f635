#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

/// Splits a text file into lines. The bytes are not decoded, because paths on Linux are bytes too.
namespace passl {

/// Reads a file one line at a time. A line may end with LF, CRLF or CR.
class TextLines {
 public:
  /// Throws InputError if the file cannot be opened.
  explicit TextLines(const std::filesystem::path& path);

  /// Returns false at the end of the file. `line` stays valid until the next call. Throws
  /// InputError at a line that holds a zero byte, as UTF-16 does, or is too long to be text.
  bool next(std::string_view& line);
  /// The number of the line that `next` gave last, counted from 1.
  int64_t number() const { return number_; }

 private:
  std::filesystem::path path_;
  std::ifstream file_;
  std::string chunk_;  // the text up to the next LF, which is several lines if CR ends them
  size_t start_ = 0;   // where the next line starts in `chunk_`
  int64_t number_ = 0;
};

}  // namespace passl
