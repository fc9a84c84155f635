#pragma once

#include <vector>

#include "data/sources/text_lines.h"

namespace passl {

/// The rows of a table in a text file, as cells without their quotes and outer spaces.
class TableRows {
 public:
  /// Separators beside the usual: a line is one cell, or is cut at its last space.
  static constexpr char kWholeLine = '\n';
  static constexpr char kLastSpace = ' ';

  TableRows(const std::filesystem::path& path, char separator)
      : lines_(path), separator_(separator) {}

  /// Skips rows that are empty or begin with "# ". False at the end.
  bool next();
  /// Empty past the end of the row.
  std::string_view operator[](size_t column) const {
    return column < count_ ? std::string_view(cells_[column]) : "";
  }
  size_t size() const { return count_; }
  int64_t line() const { return lines_.number(); }

 private:
  void split(std::string_view line);
  void take_quoted(std::string_view& line, std::string& cell);
  std::string& new_cell();

  TextLines lines_;
  char separator_;
  std::vector<std::string> cells_;  // kept, with their memory, from row to row
  size_t count_ = 0;
};

}  // namespace passl
