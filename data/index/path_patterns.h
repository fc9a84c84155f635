#pragma once

#include <filesystem>
#include <string>
#include <vector>

/// Expands the wildcards and ranges in a path that the user gave.
namespace passl {

/// Returns the path itself if it exists. Otherwise expands WebDataset's ranges, as in
/// shard-{000..099}.tar, and the shell's wildcards. A pattern that matches nothing is returned as
/// it is.
std::vector<std::filesystem::path> expand_pattern(const std::string& text);

}  // namespace passl
