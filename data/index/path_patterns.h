#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace passl {

/// The paths that a user's text stands for: itself if that exists, and otherwise what WebDataset's
/// ranges, as in shard-{000..099}.tar, and the shell's wildcards make of it.
std::vector<std::filesystem::path> expand_pattern(const std::string& text);

}  // namespace passl
