#pragma once

// Scoped selection of the current CUDA device.

struct CUctx_st;

namespace passl::cuda {

/// Makes a GPU the calling thread's current device for as long as the guard lives. Every entry
/// point of the back end holds one, so that a caller such as PyTorch finds its own device
/// unchanged.
///
/// The guard restores the driver's context, not the runtime's device number. For a thread that had
/// no context, cudaSetDevice would create one on GPU 0, which takes half a gigabyte there.
class DeviceGuard {
 public:
  /// This never throws, because destructors use it. If the GPU has failed, the next CUDA call
  /// reports that.
  explicit DeviceGuard(int index);
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;
  ~DeviceGuard();

 private:
  CUctx_st* before_ = nullptr;
};

}  // namespace passl::cuda
