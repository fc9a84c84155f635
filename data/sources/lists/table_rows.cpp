#include "data/sources/lists/table_rows.h"

#include <algorithm>
#include <array>
#include <functional>

namespace passl {
namespace {

/// The characters that show as nothing around a cell: the space, the tab, the no-break space and
/// the zero-width no-break space, which is also what a UTF-8 byte-order mark is.
constexpr std::array<std::string_view, 4> kBlanks{" ", "\t", "\u00A0", "\uFEFF"};

/// Whether the byte is a printable ASCII character, and so not a part of any blank.
bool is_printable(char byte) { return byte > ' ' && byte <= '~'; }

/// Removes the blanks at the start of `text`, but not a tab that is the table's `separator`.
std::string_view without_leading_blanks(std::string_view text, char separator = '\n') {
  while (!text.empty() && !is_printable(text.front()) &&
         (separator != '\t' || text.front() != '\t')) {
    const auto* blank = std::ranges::find_if(
        kBlanks, [&](std::string_view each) { return text.starts_with(each); });
    if (blank == kBlanks.end()) break;
    text.remove_prefix(blank->size());
  }
  return text;
}

std::string_view trimmed(std::string_view text) {
  text = without_leading_blanks(text);
  while (!text.empty() && !is_printable(text.back())) {
    const auto* blank =
        std::ranges::find_if(kBlanks, [&](std::string_view each) { return text.ends_with(each); });
    if (blank == kBlanks.end()) break;
    text.remove_suffix(blank->size());
  }
  return text;
}

}  // namespace

std::string& TableRows::new_cell() {
  if (count_ == cells_.size()) cells_.emplace_back();
  cells_[count_].clear();
  return cells_[count_++];
}

/// Moves a quoted cell from the front of `line` into `cell`. A doubled quote stands for one quote,
/// and the cell may continue over several lines.
void TableRows::take_quoted(std::string_view& line, std::string& cell) {
  line.remove_prefix(1);
  for (;;) {
    const size_t quote = line.find('"');
    cell += line.substr(0, quote);
    if (quote == std::string_view::npos) {
      line = {};
      if (separator_ == kWholeLine || splits_at_spaces(separator_)) return;
      has_open_quote_ = !lines_.next(line);
      if (has_open_quote_) return;
      cell += '\n';
      continue;
    }
    line.remove_prefix(quote + 1);
    if (!line.starts_with('"')) return;
    cell += '"';
    line.remove_prefix(1);
  }
}

void TableRows::split(std::string_view line) {
  if (separator_ == kLastSpace) {
    line = trimmed(line);
    const size_t space = std::min(line.rfind(' '), line.size());
    new_cell() = trimmed(line.substr(0, space));
    if (space < line.size()) new_cell() = trimmed(line.substr(space));
    return;
  }
  if (splits_at_spaces(separator_)) {
    for (line = trimmed(line); !line.empty();) {
      std::string& cell = new_cell();
      if (line.starts_with('"')) take_quoted(line, cell);
      const size_t end =
          std::min({line.find(separator_ == kWideGaps ? "  " : " "), line.find('\t'), line.size()});
      cell += trimmed(line.substr(0, end));
      line = trimmed(line.substr(end));
    }
    return;
  }
  for (;;) {
    std::string& cell = new_cell();
    line = without_leading_blanks(line, separator_);
    if (line.starts_with('"')) take_quoted(line, cell);
    const size_t end = line.find(separator_);
    cell += line.substr(0, end);
    if (const std::string_view inner = trimmed(cell); inner.size() != cell.size()) {
      cell = std::string(inner);
    }
    if (end == std::string_view::npos) return;
    line.remove_prefix(end + 1);
  }
}

bool TableRows::next() {
  for (std::string_view line; lines_.next(line);) {
    if (without_leading_blanks(line, '\t').starts_with("# ")) continue;
    first_line_ = lines_.number();
    count_ = 0;
    split(line);
    if (!std::all_of(cells_.begin(), cells_.begin() + count_, std::mem_fn(&std::string::empty))) {
      return true;
    }
  }
  return false;
}

}  // namespace passl
