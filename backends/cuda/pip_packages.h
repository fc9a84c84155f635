#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace passl::cuda {

/// Where pip has put one of NVIDIA's libraries, as in site-packages/nvidia/cudnn/lib. It is taken
/// only from a folder of Python's path that has `package` installed.
std::optional<std::filesystem::path> find_in_pip_package(const std::string& package,
                                                         const std::string& file);

}  // namespace passl::cuda
