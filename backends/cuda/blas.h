#pragma once

// Matrix products through cuBLAS: the kernel of op::MatMul, and the products within other kernels.

#include "backends/cuda/runtime.h"
#include "core/operations/list.h"

struct cublasContext;

namespace passl::cuda {

/// Describes `count` products a[rows, depth] * b[depth, columns] = y[rows, columns] of row-major
/// matrices. The matrices of y follow each other without gaps.
struct MatrixProducts {
  DType dtype;  // of a and b
  int64_t count = 1;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  bool transpose_a = false;  // if so, a is stored as [depth, rows]
  bool transpose_b = false;  // if so, b is stored as [columns, depth]
  int64_t a_stride = 0;      // the elements from the start of one matrix of a to the next
  int64_t b_stride = depth * columns;
  bool accumulates = false;  // whether the products are added to y
};

/// Computes matrix products whose sums and results are in fp32.
class Blas {
 public:
  Blas(cudaStream_t stream, bool tf32);

  /// The kernel may be launched for as long as this object lives.
  Kernel prepare(const op::MatMul& op, const Operation& operation) const;

  /// Launches the products. So that 16-bit factors suit the tensor cores, each of their rows must
  /// start on a multiple of 16 bytes.
  void multiply(const MatrixProducts& products, const void* a, const void* b, float* y) const;

 private:
  Buffer workspace_;
  Owned<cublasContext*> handle_;
};

}  // namespace passl::cuda
