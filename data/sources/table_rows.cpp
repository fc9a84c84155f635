#include "data/sources/table_rows.h"

#include <algorithm>
#include <functional>

namespace passl {
namespace {

std::string_view trimmed(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\xC2\xA0"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

}  // namespace

std::string& TableRows::new_cell() {
  if (count_ == cells_.size()) cells_.emplace_back();
  cells_[count_].clear();
  return cells_[count_++];
}

/// A doubled quote stands for one, and the cell may go on over several lines.
void TableRows::take_quoted(std::string_view& line, std::string& cell) {
  line.remove_prefix(1);
  for (;;) {
    const size_t quote = line.find('"');
    cell += line.substr(0, quote);
    if (quote == std::string_view::npos) {
      line = {};
      if (separator_ == kWholeLine || !lines_.next(line)) return;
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
    new_cell() = trimmed(line.substr(space));
    return;
  }
  for (;;) {
    std::string& cell = new_cell();
    while (line.starts_with(' ')) line.remove_prefix(1);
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
    if (line.starts_with("# ")) continue;
    count_ = 0;
    split(line);
    if (!std::all_of(cells_.begin(), cells_.begin() + count_, std::mem_fn(&std::string::empty))) {
      return true;
    }
  }
  return false;
}

}  // namespace passl
