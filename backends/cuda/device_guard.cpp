#include "backends/cuda/device_guard.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "backends/cuda/library.h"

namespace passl::cuda {

DeviceGuard::DeviceGuard(int index) {
  PASSL_FUNCTION(driver(), cuCtxGetCurrent)(&before_);
  cudaSetDevice(index);
}

DeviceGuard::~DeviceGuard() { PASSL_FUNCTION(driver(), cuCtxSetCurrent)(before_); }

}  // namespace passl::cuda
