#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

namespace passl {

/// A text file a line at a time, however it was saved: with any line ending, with a byte-order
/// mark, or in UTF-16, which becomes UTF-8.
class TextLines {
 public:
  explicit TextLines(const std::filesystem::path& path);

  /// False at the end. The line lasts until the next call.
  bool next(std::string_view& line);
  /// Of the last line, from 1.
  int64_t number() const { return number_; }

 private:
  bool refill();

  std::filesystem::path path_;
  std::ifstream file_;
  std::string buffer_;
  size_t start_ = 0;
  int64_t number_ = 0;
  bool after_return_ = false;
};

/// `text` from the encoding that iconv knows by this name; empty if it is not in that encoding.
std::string to_utf8(std::string_view text, const char* encoding);

}  // namespace passl
