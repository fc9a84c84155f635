#pragma once

#include <filesystem>
#include <string>

#include "core/settings/setting.h"

/// Converts between YAML text and trees of settings. This is the only file that uses yaml-cpp.
namespace passl {

/// The first line of a run's config.yaml.
constexpr std::string_view kConfigMark = "# Written by passl_train, and again on each resume.\n";

/// Parses one YAML document. Scalars stay text until something reads them, so that "010" and "1e-4"
/// mean what their key needs. Anchors and merge keys are resolved, and duplicate keys are refused.
/// Each setting's origin is "source:line", or just `source` if `numbered` is false.
Setting parse_yaml(const std::string& text, const std::string& source, bool numbered = true);

/// Parses a file as `parse_yaml` does, and also refuses a no-break space outside quotes. yaml-cpp
/// decodes the bytes, so the file may be UTF-8 or UTF-16. `source` is its name in messages.
Setting read_yaml(const std::filesystem::path& path, const std::string& source);

/// Writes the settings as YAML, without those that are marked as unused.
std::string to_yaml(const Setting& setting);

}  // namespace passl
