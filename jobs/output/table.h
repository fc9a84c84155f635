#pragma once

#include <string>
#include <vector>

namespace passl {

/// Rows of text, the first of which names the columns.
using Table = std::vector<std::vector<std::string>>;

/// One line of RFC 4180. A cell that a spreadsheet would take for a formula gets a ' in front.
std::string csv_line(const std::vector<std::string>& cells);
std::string to_csv(const Table& table);

/// In aligned columns, for a terminal.
std::string to_text(const Table& table);

/// With two decimals; empty if it is not a number.
std::string two_decimals(double value);
/// With every digit; empty if it is not finite.
std::string all_digits(double value);

}  // namespace passl
