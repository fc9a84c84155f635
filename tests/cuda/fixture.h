#pragma once

// The fixture of the tests that run the CUDA back end on the doubles of NVIDIA's libraries.

#include <cstdlib>

#include <cuda.h>

#include "backends/gpu.h"
#include "tests/cuda/doubles/machine.h"
#include "tests/support/files.h"

namespace passl::test {

/// Each test starts with a machine that has one H100, and with no engines in its cache.
class OnDoubles : public testing::Test {
 protected:
  OnDoubles() {
    machine = {};
    cuCtxSetCurrent(nullptr);
    setenv("XDG_CACHE_HOME", cache.path().c_str(), 1);
  }

  /// Timing engines is slow on the doubles, so only the tests of autotuning do it.
  static GpuSettings untimed() { return {.autotune = false}; }

  static std::unique_ptr<Backend> gpu_backend(const GpuSettings& settings = untimed()) {
    return make_cuda_backend(find_gpus().gpus.at(0), settings);
  }

  Scratch cache;
  gpu::Machine& machine = gpu::machine();
};

}  // namespace passl::test
