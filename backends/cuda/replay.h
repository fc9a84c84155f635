#pragma once

// Capture and replay of a program as a CUDA graph.

#include <functional>

#include "backends/cuda/runtime.h"

namespace passl::cuda {

/// Returns a function that does what `launches` does on the device's stream. Its first call
/// launches the kernels one by one, which lets the libraries load their code and make their
/// connections. Its second call captures them as a graph, which it launches from then on.
std::function<void()> replay_as_graph(std::function<void()> launches, const Device& device);

}  // namespace passl::cuda
