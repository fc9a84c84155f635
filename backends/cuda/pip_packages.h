#pragma once

// Finds the copies of NVIDIA's libraries that pip has installed.

#include <filesystem>
#include <optional>
#include <string>

namespace passl::cuda {

/// Returns the path of a library's file, in a folder such as site-packages/nvidia/cudnn/lib. It
/// looks only in those folders of Python's path in which `package` is installed.
std::optional<std::filesystem::path> find_in_pip_package(const std::string& package,
                                                         const std::string& file);

}  // namespace passl::cuda
