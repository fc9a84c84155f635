#pragma once

// Small string helpers, mostly for messages.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace passl {

std::string join(const std::vector<std::string>& words, std::string_view separator = ", ");
std::string lowercase(std::string_view text);

/// Collects the `name` of each entry of a table.
template <class Table>
std::vector<std::string> names_in(const Table& table) {
  std::vector<std::string> names;
  names.reserve(table.size());
  for (const auto& entry : table) names.emplace_back(entry.name);
  return names;
}

/// Counts the fewest insertions, deletions and replacements that turn one word into the other.
size_t edit_distance(std::string_view a, std::string_view b);

/// Formats a count with its noun, as in "1 image" or "2 images".
std::string counted(int64_t count, std::string_view noun);

/// Formats a size in decimal units, as in "1.5 GB".
std::string format_bytes(size_t bytes);

}  // namespace passl
