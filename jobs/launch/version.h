#pragma once

#include <string>

/// What --version prints.
namespace passl {

/// Returns the release number, such as "0.1.0".
std::string version();

/// Returns a line for each back end and each group of libraries.
std::string build_description();

}  // namespace passl
