#pragma once

#include <span>
#include <string_view>

/// Gives access to the recipes in configs/. The build compiles them in, through bundled.cpp.in, so
/// that the programs work from any folder.
namespace passl {

struct BundledFile {
  std::string_view name;  // its path within configs/
  std::string_view text;
};

std::span<const BundledFile> bundled_files();

}  // namespace passl
