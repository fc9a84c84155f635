#pragma once

// The CUDA kernel of op::MatMul.

#include "backends/cuda/runtime.h"
#include "core/operations/list.h"

struct cublasContext;

namespace passl::cuda {

/// Computes matrix products in fp32, through cuBLAS.
class Blas {
 public:
  Blas(cudaStream_t stream, bool tf32);

  /// The kernel may be launched for as long as this object lives.
  Kernel prepare(const op::MatMul& op, const Operation& operation) const;

 private:
  Buffer workspace_;
  Owned<cublasContext*> handle_;
};

}  // namespace passl::cuda
