#pragma once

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

  /// Timing engines takes the doubles long, so only the tests of that do it.
  static GpuSettings untimed() { return {.autotune = false}; }

  static std::unique_ptr<Backend> card(const GpuSettings& settings = untimed()) {
    return make_cuda_backend(find_gpus().gpus.at(0), settings);
  }

  Scratch cache;
  gpu::Machine& machine = gpu::machine();
};

}  // namespace passl::test
