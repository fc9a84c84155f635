#pragma once

struct CUctx_st;

namespace passl::cuda {

/// While it lives, a card is the calling thread's current device. Every way into the back end holds
/// one, so that a caller such as PyTorch finds its own device as it left it.
///
/// It restores the driver's context, and not the runtime's device number. cudaSetDevice would
/// create a context on card 0 for a thread that had none, and that takes half a gigabyte there.
class DeviceGuard {
 public:
  /// It never throws, since destructors use it. If the card has failed, the next call says so.
  explicit DeviceGuard(int index);
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;
  ~DeviceGuard();

 private:
  CUctx_st* before_ = nullptr;
};

}  // namespace passl::cuda
