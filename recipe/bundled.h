#pragma once

#include <span>
#include <string_view>

namespace passl {

struct BundledFile {
  std::string_view name;  // its path within configs/
  std::string_view text;
};

/// The files of configs/, compiled in so that the programs work from any folder.
std::span<const BundledFile> bundled_files();

}  // namespace passl
