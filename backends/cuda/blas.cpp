#include "backends/cuda/blas.h"

#include <cublas_v2.h>

#include "backends/cuda/library.h"
#include "core/operations/matrices.h"
#include "core/support/error.h"

#define PASSL_CUBLAS(function, ...) \
  check_cublas(PASSL_FUNCTION(cublas(), function)(__VA_ARGS__), #function)

namespace passl::cuda {
namespace {

/// This is the size that NVIDIA recommends for Hopper. Without a workspace from us, cuBLAS would
/// allocate one inside a captured graph.
constexpr size_t kWorkspaceBytes = size_t{32} << 20U;

const char* text_of(cublasStatus_t status) {
  return PASSL_FUNCTION(cublas(), cublasGetStatusString)(status);
}

void check_cublas(cublasStatus_t status, const char* call) {
  if (status != CUBLAS_STATUS_SUCCESS) fail("{} failed: {}", call, text_of(status));
}

void destroy(cublasHandle_t handle) {
  const cublasStatus_t status = PASSL_FUNCTION(cublas(), cublasDestroy_v2)(handle);
  if (status != CUBLAS_STATUS_SUCCESS) report_failed_release("cuBLAS", text_of(status));
}

cublasOperation_t form(bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

cudaDataType factor_type(DType dtype) {
  if (dtype == DType::bf16) return CUDA_R_16BF;
  return dtype == DType::f16 ? CUDA_R_16F : CUDA_R_32F;
}

}  // namespace

Blas::Blas(cudaStream_t stream, bool tf32) : workspace_(device_memory(kWorkspaceBytes)) {
  cublasHandle_t handle = nullptr;
  PASSL_CUBLAS(cublasCreate_v2, &handle);
  handle_ = own(handle, destroy);
  PASSL_CUBLAS(cublasSetStream_v2, handle, stream);  // first, because it resets the workspace
  PASSL_CUBLAS(cublasSetWorkspace_v2, handle, workspace_.get(), kWorkspaceBytes);
  PASSL_CUBLAS(cublasSetMathMode, handle, tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH);
}

// cuBLAS is column-major, so it sees each of our matrices transposed. To get y = a b, we therefore
// ask it for y' = b' a'.
Kernel Blas::prepare(const op::MatMul& op, const Operation& operation) const {
  return {[op, handle = handle_.get(), sizes = op::MatMulSizes(op, operation),
           a_stride = operation.inputs[0].columns(),
           b_stride = operation.inputs[1].columns()](const Arguments& args) {
    const auto [count, rows, columns, depth] = sizes;
    const float alpha = 1;
    const float beta = 0;
    if (op.batched) {
      PASSL_CUBLAS(cublasSgemmStridedBatched_64, handle, form(op.transpose_b), form(op.transpose_a),
                   columns, rows, depth, &alpha, args.in<float>(1), b_stride, depth * columns,
                   args.in<float>(0), a_stride, rows * depth, &beta, args.out<float>(), columns,
                   rows * columns, count);
      return;
    }
    PASSL_CUBLAS(cublasSgemm_v2_64, handle, form(op.transpose_b), form(op.transpose_a), columns,
                 rows, depth, &alpha, args.in<float>(1), b_stride, args.in<float>(0), a_stride,
                 &beta, args.out<float>(), columns);
  }};
}

void Blas::multiply(const MatrixProducts& products, const void* a, const void* b, float* y) const {
  const auto [dtype, count, rows, columns, depth, transpose_a, transpose_b, a_stride, b_stride,
              accumulates] = products;
  const cudaDataType type = factor_type(dtype);
  const int64_t a_row = transpose_a ? rows : depth;
  const int64_t b_row = transpose_b ? depth : columns;
  const float alpha = 1;
  const float beta = accumulates ? 1 : 0;
  if (count == 1) {
    PASSL_CUBLAS(cublasGemmEx_64, handle_.get(), form(transpose_b), form(transpose_a), columns,
                 rows, depth, &alpha, b, type, b_row, a, type, a_row, &beta, y, CUDA_R_32F, columns,
                 CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    return;
  }
  PASSL_CUBLAS(cublasGemmStridedBatchedEx_64, handle_.get(), form(transpose_b), form(transpose_a),
               columns, rows, depth, &alpha, b, type, b_row, b_stride, a, type, a_row, a_stride,
               &beta, y, CUDA_R_32F, columns, rows * columns, count, CUBLAS_COMPUTE_32F,
               CUBLAS_GEMM_DEFAULT);
}

}  // namespace passl::cuda
