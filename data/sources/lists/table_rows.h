#pragma once

#include <vector>

#include "data/sources/lists/text_lines.h"

/// Splits the lines of a delimited text file, such as CSV, into cells.
namespace passl {

/// Reads a table one row at a time. Cells come without their quotes and the blanks around them.
class TableRows {
 public:
  /// With this separator, each line is a single cell.
  static constexpr char kWholeLine = '\n';
  /// With this separator, a line is split only at its last space, as in "a b.jpg 3".
  static constexpr char kLastSpace = ' ';
  /// These two split columns that are aligned by spaces: where two or more stand together, which
  /// lets a cell hold single ones, or at every run of them.
  static constexpr char kWideGaps = '\1';
  static constexpr char kAllGaps = '\2';

  static bool splits_at_spaces(char separator) {
    return separator == kLastSpace || separator == kWideGaps || separator == kAllGaps;
  }

  TableRows(const std::filesystem::path& path, char separator)
      : lines_(path), separator_(separator) {}

  /// Moves to the next row, skipping those that are empty or begin with "# ". Returns false at the
  /// end of the file.
  bool next();
  /// Returns an empty cell for a column past the end of the row.
  std::string_view operator[](size_t column) const {
    return column < count_ ? std::string_view(cells_[column]) : "";
  }
  size_t size() const { return count_; }
  /// The line on which the row starts, counted from 1.
  int64_t line() const { return first_line_; }
  /// Whether the file ended inside a quoted cell of this row.
  bool has_open_quote() const { return has_open_quote_; }

 private:
  void split(std::string_view line);
  void take_quoted(std::string_view& line, std::string& cell);
  std::string& new_cell();

  TextLines lines_;
  char separator_;
  std::vector<std::string> cells_;  // reused from row to row, so that reading does not allocate
  size_t count_ = 0;                // how many of `cells_` belong to this row
  int64_t first_line_ = 0;
  bool has_open_quote_ = false;
};

}  // namespace passl
