#pragma once

#include <string>

namespace passl {

/// For instance "0.1.0".
std::string version();

/// A line for each back end and each group of libraries.
std::string build_description();

}  // namespace passl
