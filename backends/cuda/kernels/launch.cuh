#pragma once

// How every kernel is launched, finds its items, and reduces across threads. All indices are
// 64-bit, because one activation of a large batch has more than 2^31 elements. Kernels are named
// NAME_kernel.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include <cuda_runtime.h>

#include "backends/cuda/runtime.h"

namespace passl::cuda {

constexpr int kThreads = 256;
constexpr int kWarp = 32;
constexpr int kWarps = kThreads / kWarp;
/// The number of blocks of kThreads that one multiprocessor can hold.
constexpr int kResidentBlocks = 8;

struct Grid {
  int64_t blocks;
  size_t shared_floats = 0;
};

template <class... Parameters>
void launch(void (*kernel)(Parameters...), const Device& device, Grid grid,
            std::type_identity_t<Parameters>... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(grid.blocks));
  config.blockDim = dim3(kThreads);
  config.dynamicSmemBytes = grid.shared_floats * sizeof(float);
  config.stream = device.stream;
  PASSL_CUDA(cudaLaunchKernelEx, &config, kernel, arguments...);
}

/// Sizes the grid of a kernel that uses for_each_item. There is one thread for each item, up to
/// four times as many as the GPU can hold at once.
inline Grid grid_for(int64_t items, const Device& device) {
  return {std::clamp<int64_t>(ceil_div<int64_t>(items, kThreads), 1,
                              4 * kResidentBlocks * device.multiprocessors)};
}

/// Divides items that each need `bytes` of workspace into chunks of nearly equal length, and
/// returns that length. A chunk has at least one item. Otherwise it takes at most 512 KB for each
/// multiprocessor, so that a larger GPU gets more work from each launch.
inline int64_t chunk_length(int64_t items, size_t bytes, const Device& device) {
  const auto most = static_cast<int64_t>((size_t{512} << 10U) * device.multiprocessors / bytes);
  return ceil_div(items, ceil_div(items, std::max<int64_t>(most, 1)));
}

__device__ inline int thread_index() { return static_cast<int>(threadIdx.x); }

template <class Body>
__device__ void for_each_item(int64_t items, const Body& body) {
  const int64_t stride = int64_t{gridDim.x} * kThreads;
  for (int64_t i = int64_t{blockIdx.x} * kThreads + thread_index(); i < items; i += stride) body(i);
}

__device__ inline int place_in_warp() { return thread_index() % kWarp; }

/// Gives each item to all the threads of one warp. Size the grid for `items * kWarp`.
template <class Body>
__device__ void for_each_warp_item(int64_t items, const Body& body) {
  for_each_item(items * kWarp, [&](int64_t index) { body(index / kWarp); });
}

// NOLINTNEXTLINE(modernize-avoid-c-arrays,readability-redundant-declaration): CUDA's own syntax
extern __shared__ float shared_floats[];

struct Add {
  __device__ float operator()(float a, float b) const { return a + b; }
};

/// Gives every thread of a warp the combination of all their values, in a fixed order.
template <class Combine = Add>
__device__ float across_warp(float value, Combine combine = {}) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(0xFFFFFFFFU, value, distance));
  }
  return value;
}

/// Gives every thread of a block the combination of one value from each warp. All threads of a warp
/// must pass the same value. It needs kWarps floats of shared memory.
template <class Combine = Add>
__device__ float across_warps(float value, Combine combine = {}) {
  if (thread_index() % kWarp == 0) shared_floats[thread_index() / kWarp] = value;
  __syncthreads();
  float total = shared_floats[0];
  for (int warp = 1; warp < kWarps; ++warp) total = combine(total, shared_floats[warp]);
  __syncthreads();  // before anyone uses the shared memory again
  return total;
}

}  // namespace passl::cuda
