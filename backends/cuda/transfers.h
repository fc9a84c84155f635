#pragma once

#include "backends/cuda/runtime.h"

namespace passl::cuda {

/// Sends through pinned memory and the stream `copies`, while the device's own stream computes.
std::unique_ptr<Inlet> make_inlet(size_t bytes, const Device& device, cudaStream_t copies);
std::unique_ptr<Outlet> make_outlet(size_t bytes, const Device& device);

}  // namespace passl::cuda
