#include <algorithm>

#include <cublas_v2.h>

#include "core/graph/float16.h"
#include "tests/cuda/doubles/machine.h"

using namespace passl::test::gpu;

struct cublasContext {
  cudaStream_t stream = nullptr;
  bool has_workspace = false;
};

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t streamId) {
  *handle = {streamId, false};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace,
                                     size_t workspaceSizeInBytes) {
  const Lock lock;
  check_device_range(workspace, workspaceSizeInBytes);
  if (reinterpret_cast<uintptr_t>(workspace) % 256 != 0) return CUBLAS_STATUS_INVALID_VALUE;
  handle->has_workspace = true;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t /*handle*/, cublasMath_t mode) {
  const bool is_known = mode == CUBLAS_DEFAULT_MATH || mode == CUBLAS_TF32_TENSOR_OP_MATH;
  return is_known ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

namespace {

/// A column-major factor of a product, which may be transposed.
struct BlasFactor {
  size_t element_bytes() const { return type == CUDA_R_32F ? 4 : 2; }
  int64_t index(int64_t i, int64_t j) const {
    return form == CUBLAS_OP_N ? i + j * leading : j + i * leading;
  }
  bool holds(int64_t rows, int64_t columns) const {
    return leading >= (form == CUBLAS_OP_N ? rows : columns);
  }
  bool suits_tensor_cores() const {
    return reinterpret_cast<uintptr_t>(data) % 16 == 0 && leading * element_bytes() % 16 == 0;
  }
  float at(int64_t i, int64_t j) const {
    if (type == CUDA_R_32F) return static_cast<const float*>(data)[index(i, j)];
    return type == CUDA_R_16F ? to_float(static_cast<const passl::Float16*>(data)[index(i, j)])
                              : to_float(static_cast<const passl::BFloat16*>(data)[index(i, j)]);
  }

  const void* data;
  cudaDataType type;
  cublasOperation_t form;
  int64_t leading;
};

}  // namespace

/// C = alpha op(A) op(B) + beta C, with every matrix in column-major order. Only fp32 sums and
/// results are known here. Unlike the real library, it refuses 16-bit factors that are not aligned
/// for the tensor cores.
cublasStatus_t cublasGemmEx_64(cublasHandle_t handle, cublasOperation_t transa,
                               cublasOperation_t transb, int64_t m, int64_t n, int64_t k,
                               const void* alpha, const void* A, cudaDataType Atype, int64_t lda,
                               const void* B, cudaDataType Btype, int64_t ldb, const void* beta,
                               void* C, cudaDataType Ctype, int64_t ldc,
                               cublasComputeType_t computeType, cublasGemmAlgo_t algo) {
  const Lock lock;
  const BlasFactor a{.data = A, .type = Atype, .form = transa, .leading = lda};
  const BlasFactor b{.data = B, .type = Btype, .form = transb, .leading = ldb};
  if (std::min({m, n, k}) < 1 || !a.holds(m, k) || !b.holds(k, n) || ldc < m) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const bool is_narrow = Atype == CUDA_R_16F || Atype == CUDA_R_16BF;
  if (Atype != Btype || (!is_narrow && Atype != CUDA_R_32F) || Ctype != CUDA_R_32F ||
      computeType != CUBLAS_COMPUTE_32F || algo != CUBLAS_GEMM_DEFAULT) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  if (Atype == CUDA_R_16BF && machine().gpus.at(current_gpu()).major < 8) {
    return CUBLAS_STATUS_ARCH_MISMATCH;
  }
  if (is_narrow && !(a.suits_tensor_cores() && b.suits_tensor_cores() && k % 8 == 0)) {
    misuse(cudaErrorInvalidValue, "a 16-bit product is not aligned for the tensor cores");
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  if (!handle->has_workspace && forbid_in_capture("cuBLAS's own allocation") != cudaSuccess) {
    return CUBLAS_STATUS_ALLOC_FAILED;
  }
  const float factor = *static_cast<const float*>(alpha);
  const float kept = *static_cast<const float*>(beta);
  const cudaError_t status = enqueue(handle->stream, [=] {
    check_device_range(A, (a.index(m - 1, k - 1) + 1) * a.element_bytes());
    check_device_range(B, (b.index(k - 1, n - 1) + 1) * b.element_bytes());
    check_device_range(C, (m + (n - 1) * ldc) * sizeof(float));
    for (int64_t j = 0; j < n; ++j) {
      for (int64_t i = 0; i < m; ++i) {
        double sum = 0;
        for (int64_t l = 0; l < k; ++l) sum += static_cast<double>(a.at(i, l)) * b.at(l, j);
        float& result = static_cast<float*>(C)[i + j * ldc];
        result = static_cast<float>(factor * sum + (kept == 0 ? 0 : kept * result));
      }
    }
  });
  return status == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

cublasStatus_t cublasGemmStridedBatchedEx_64(
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int64_t m, int64_t n,
    int64_t k, const void* alpha, const void* A, cudaDataType Atype, int64_t lda, long long strideA,
    const void* B, cudaDataType Btype, int64_t ldb, long long strideB, const void* beta, void* C,
    cudaDataType Ctype, int64_t ldc, long long strideC, int64_t batchCount,
    cublasComputeType_t computeType, cublasGemmAlgo_t algo) {
  const int64_t bytes = Atype == CUDA_R_32F ? 4 : 2;
  cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
  for (int64_t i = 0; i < batchCount && status == CUBLAS_STATUS_SUCCESS; ++i) {
    status = cublasGemmEx_64(handle, transa, transb, m, n, k, alpha,
                             static_cast<const char*>(A) + i * strideA * bytes, Atype, lda,
                             static_cast<const char*>(B) + i * strideB * bytes, Btype, ldb, beta,
                             static_cast<float*>(C) + i * strideC, Ctype, ldc, computeType, algo);
  }
  return status;
}

cublasStatus_t cublasSgemm_v2_64(cublasHandle_t handle, cublasOperation_t transa,
                                 cublasOperation_t transb, int64_t m, int64_t n, int64_t k,
                                 const float* alpha, const float* A, int64_t lda, const float* B,
                                 int64_t ldb, const float* beta, float* C, int64_t ldc) {
  return cublasGemmEx_64(handle, transa, transb, m, n, k, alpha, A, CUDA_R_32F, lda, B, CUDA_R_32F,
                         ldb, beta, C, CUDA_R_32F, ldc, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

cublasStatus_t cublasSgemmStridedBatched_64(cublasHandle_t handle, cublasOperation_t transa,
                                            cublasOperation_t transb, int64_t m, int64_t n,
                                            int64_t k, const float* alpha, const float* A,
                                            int64_t lda, long long strideA, const float* B,
                                            int64_t ldb, long long strideB, const float* beta,
                                            float* C, int64_t ldc, long long strideC,
                                            int64_t batchCount) {
  return cublasGemmStridedBatchedEx_64(handle, transa, transb, m, n, k, alpha, A, CUDA_R_32F, lda,
                                       strideA, B, CUDA_R_32F, ldb, strideB, beta, C, CUDA_R_32F,
                                       ldc, strideC, batchCount, CUBLAS_COMPUTE_32F,
                                       CUBLAS_GEMM_DEFAULT);
}
