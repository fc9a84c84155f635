#pragma once

#include <filesystem>
#include <string>

#include "core/settings/setting.h"

namespace passl {

/// The first line of a run's config.yaml.
constexpr std::string_view kConfigMark = "# Written by passl_train, and again on each resume.\n";

/// Scalars stay text until something reads them, so "010" and "1e-4" mean what the key needs.
/// Resolves anchors and merge keys, and refuses duplicate keys. Origins are "source:line", or just
/// `source` if `numbered` is false.
Setting parse_yaml(const std::string& text, const std::string& source, bool numbered = true);

std::string to_yaml(const Setting& setting);

/// The same for a file, however it was saved. `source` is its name for messages.
Setting read_yaml(const std::filesystem::path& path, const std::string& source);

}  // namespace passl
