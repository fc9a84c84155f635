#pragma once

// The check of a GPU's generation, which find_gpus makes. It is declared here so that tests can
// call it.

#include <cstddef>
#include <string>

namespace passl::cuda {

/// Returns why a GPU cannot be used, or an empty string if it can. A compute capability of 7.5 is
/// written as 75, and `built_for` is the lowest that this program has code for. cuDNN 9.11 is
/// written as 91100.
std::string gpu_obstacle(const std::string& name, int capability, int built_for,
                         size_t cudnn_version);

}  // namespace passl::cuda
