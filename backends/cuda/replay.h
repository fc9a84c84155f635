#pragma once

#include <functional>

#include "backends/cuda/runtime.h"

namespace passl::cuda {

/// Does what `launches` does to the device's stream: plainly the first time, which lets the
/// libraries load their kernels and make their connections, and from then on as one captured graph.
std::function<void()> replay_as_graph(std::function<void()> launches, const Device& device);

}  // namespace passl::cuda
