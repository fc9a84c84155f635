#pragma once

// Counts the work of an operation on a GPU from its shapes.

#include "backends/cuda/runtime.h"

namespace passl::test {

struct Cost {
  Cost(const Operation& operation, const cuda::Device& device);

  double bytes = 0;  // to and from memory, if batch-norm's slabs stay in the cache
  double flops = 0;
  int launches = 1;  // a call of cuDNN or cuBLAS counts as one, and so does a minor operation
};

}  // namespace passl::test
