#pragma once

#include <compare>
#include <string>

/// What a user may say about a dataset whose files and tables leave it open. This header is
/// installed, so it declares only plain data.
namespace passl {

/// An empty text leaves the matter to the rules in docs/data.md.
struct DataHints {
  std::string root{};           // `--root`: the folder that a list's relative paths start from
  std::string label_column{};   // `--label-column`: a heading, or a number from 1
  std::string label_pattern{};  // `--label-pattern`: finds the class in a file's name

  auto operator<=>(const DataHints&) const = default;
};

}  // namespace passl
