#include "jobs/output/table.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <fmt/core.h>

#include "core/support/unicode.h"

namespace passl {
namespace {

bool is_formula(const std::string& cell) {
  const size_t first = cell.find_first_not_of(" \t\r\n");
  if (first == std::string::npos || std::string_view("=+-@").find(cell[first]) == std::string::npos)
    return false;
  double number = 0;
  const char* end = cell.data() + cell.size();
  return std::from_chars(cell.data(), end, number).ptr != end || !std::isfinite(number);
}

/// Counts the code points of UTF-8 text.
size_t width_of(const std::string& text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; });
}

}  // namespace

std::string csv_line(const std::vector<std::string>& cells) {
  std::string line;
  for (const std::string& cell : cells) {
    // Semicolons are quoted too: in locales with a decimal comma, spreadsheets split at them.
    const char* quote = cell.find_first_of(",;\"\t\r\n") != std::string::npos ? "\"" : "";
    line.append(&cell == cells.data() ? "" : ",").append(quote).append(is_formula(cell) ? "'" : "");
    for (const char character : as_valid_text(cell))
      line.append(character == '"' ? 2 : 1, character);
    line += quote;
  }
  return line + "\n";
}

std::string to_csv(const Table& table) {
  std::string text;
  for (const auto& row : table) text += csv_line(row);
  return text;
}

std::string to_text(const Table& table) {
  std::vector<size_t> widths(table.front().size());
  for (const auto& row : table) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], width_of(as_valid_text(row[i])));
  }
  std::string text;
  for (const auto& row : table) {
    for (size_t i = 0; i < row.size(); ++i) {
      std::string cell = as_valid_text(row[i]);
      std::ranges::replace_if(cell, [](unsigned char character) { return character < ' '; }, '?');
      const std::string padding(widths[i] - width_of(cell), ' ');
      text += i == 0 ? cell + padding : fmt::format("  {}{}", padding, cell);
    }
    text += '\n';
  }
  return text;
}

std::string class_counts_text(std::vector<std::pair<std::string, int64_t>> classes) {
  constexpr int64_t kAtEachEnd = 15;
  if (classes.empty()) return "";
  std::ranges::stable_sort(classes, std::greater(), &std::pair<std::string, int64_t>::second);
  Table table{{"class", "images"}};
  for (const auto& [name, images] : classes) table.push_back({name, std::to_string(images)});
  if (const int64_t hidden = std::ssize(classes) - 2 * kAtEachEnd; hidden > 1) {
    const auto first = table.begin() + 1 + kAtEachEnd;
    *first = {fmt::format("({} more)", hidden), ""};
    table.erase(first + 1, first + hidden);
  }
  return to_text(table);
}

std::string two_decimals(double value) {
  return std::isnan(value) ? "" : fmt::format("{:.2f}", value);
}

std::string all_digits(double value) {
  return std::isfinite(value) ? fmt::format("{}", value) : "";
}

}  // namespace passl
