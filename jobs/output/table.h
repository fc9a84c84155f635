#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

/// Formats tables as CSV, and as aligned text.
namespace passl {

/// Rows of text, the first of which names the columns.
using Table = std::vector<std::vector<std::string>>;

/// Formats one line of CSV (RFC 4180). A cell that a spreadsheet would take for a formula gets an
/// apostrophe in front.
std::string csv_line(const std::vector<std::string>& cells);
std::string to_csv(const Table& table);

/// Formats the table in aligned columns, for a terminal.
std::string to_text(const Table& table);

/// Formats classes with their numbers of images, for a terminal. Of many, it shows the largest and
/// the smallest.
std::string class_counts_text(std::vector<std::pair<std::string, int64_t>> classes);

/// Formats a cell for people. It is empty if the value is NaN.
std::string two_decimals(double value);
/// Formats a cell for scripts. It is empty if the value is not finite.
std::string all_digits(double value);

}  // namespace passl
