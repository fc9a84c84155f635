#pragma once

#include "backends/cuda/runtime.h"
#include "core/operations/list.h"

struct cublasContext;

namespace passl::cuda {

/// Matrix products in fp32, through cuBLAS.
class Blas {
 public:
  Blas(cudaStream_t stream, bool tf32);

  /// The kernel lasts as long as this object.
  Kernel prepare(const op::MatMul& op, const Operation& operation) const;

 private:
  Buffer workspace_;
  Owned<cublasContext*> handle_;
};

}  // namespace passl::cuda
