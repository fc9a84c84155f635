#pragma once

#include <cstddef>
#include <string>

namespace passl::cuda {

/// Why a card cannot be used, or nothing. Compute capabilities are written as in 75 for 7.5, and
/// `built_for` is the lowest that this program has code for. cuDNN 9.11 is 91100.
std::string card_obstacle(const std::string& name, int capability, int built_for,
                          size_t cudnn_version);

}  // namespace passl::cuda
