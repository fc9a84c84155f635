#include "backends/cuda/backend.h"

#include <algorithm>
#include <utility>

#include "backends/cuda/cudnn/convolution.h"
#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/replay.h"
#include "backends/cuda/transfers.h"
#include "backends/gpu.h"
#include "core/operations/matrices.h"
#include "core/operations/visit.h"
#include "core/support/error.h"
#include "core/support/text.h"

namespace passl {
namespace cuda {
namespace {

/// Makes a GPU current and returns its properties. It refuses a GPU that is unavailable, or cannot
/// run our kernels.
cudaDeviceProp select_gpu(int index) {
  cudaDeviceProp properties{};
  PASSL_CUDA(cudaGetDeviceProperties, &properties, index);
  cudaError_t status = cudaSetDevice(index);
  if (status == cudaSuccess) status = load_kernels();
  if (status != cudaSuccess) {
    reject(
        "GPU {} ({}) cannot be used: {}. See whether nvidia-smi shows it free, update the driver, "
        "or rebuild with -DCMAKE_CUDA_ARCHITECTURES={}{}; or set device to cpu.",
        index, properties.name, cudaGetErrorString(status), properties.major, properties.minor);
  }
  return properties;
}

/// Returns the memory that a plan leaves free for our CUDA context and for the kernels that the
/// libraries load.
size_t reserve_of(const cudaDeviceProp& properties) {
  return std::min(size_t{1536} << 20U, properties.totalGlobalMem / 3);
}

/// Estimates the memory that other programs hold. CUDA reports only the free memory, so usage up to
/// two thirds of the reserve is attributed to our own context. An idle GPU then gives 0, and always
/// gets the same plan. The rest is rounded up to coarse steps, so that small changes, such as a
/// display's, seldom alter the plan.
size_t held_by_others(const cudaDeviceProp& properties) {
  size_t free = 0;
  size_t total = 0;
  PASSL_CUDA(cudaMemGetInfo, &free, &total);
  const size_t step = reserve_of(properties) / 6;
  const size_t used = total - free;
  return ceil_div(used - std::min(used, 4 * step), step) * step;
}

}  // namespace

CudaBackend::CudaBackend(const Gpu& gpu, const GpuSettings& settings)
    : CudaBackend(gpu, settings, DeviceGuard(gpu.index)) {}

CudaBackend::CudaBackend(const Gpu& gpu, const GpuSettings& settings, const DeviceGuard& /*guard*/)
    : settings_(settings),
      properties_(select_gpu(gpu.index)),
      compute_(make_stream()),
      copies_(make_stream()),
      device_{gpu.index, compute_.get(), properties_.multiProcessorCount, properties_.l2CacheSize},
      planner_(device_, properties_, settings),
      blas_(compute_.get(), settings.tf32),
      attention_(planner_.handle(), device_, blas_, settings),
      memory_in_use_(held_by_others(properties_)) {}

std::string CudaBackend::description() const {
  return fmt::format("cuda:{} ({}, {})", device_.index, properties_.name,
                     format_bytes(properties_.totalGlobalMem));
}

size_t CudaBackend::memory_limit() const {
  return properties_.totalGlobalMem -
         std::min(properties_.totalGlobalMem, reserve_of(properties_) + memory_in_use_);
}

Buffer CudaBackend::allocate(size_t bytes) {
  const DeviceGuard guard(device_.index);
  Buffer memory = device_memory(bytes);
  if (bytes > 0) PASSL_CUDA(cudaMemsetAsync, memory.get(), 0, bytes, compute_.get());
  return memory;
}

void CudaBackend::upload(std::byte* device, std::span<const std::byte> host) {
  const DeviceGuard guard(device_.index);
  copy(device, host.data(), host.size(), compute_.get());
  PASSL_CUDA(cudaStreamSynchronize, compute_.get());
}

void CudaBackend::download(std::span<std::byte> host, const std::byte* device) {
  const DeviceGuard guard(device_.index);
  copy(host.data(), device, host.size(), compute_.get());
  PASSL_CUDA(cudaStreamSynchronize, compute_.get());
}

Kernel CudaBackend::prepare(const Operation& operation) {
  for (const TensorType& type : operation.inputs) {
    require(type.dtype != DType::f64, "fp64 needs the reference back end");
  }
  const DeviceGuard guard(device_.index);
  Kernel kernel = visit(operation.op, [&]<class Kind>(const Kind& op) {
    if constexpr (std::is_same_v<Kind, op::MatMul>) {
      return blas_.prepare(op, operation);
    } else if constexpr (std::is_same_v<Kind, op::Attention> ||
                         std::is_same_v<Kind, op::AttentionGrad>) {
      return attention_.prepare(op, operation);
    } else if constexpr (requires { cuda::prepare(op, operation, device_, planner_); }) {
      return cuda::prepare(op, operation, device_, planner_);
    } else if constexpr (requires { cuda::prepare(op, operation, device_, blas_); }) {
      return cuda::prepare(op, operation, device_, blas_);
    } else {
      return cuda::prepare(op, operation, device_);
    }
  });
  return {[index = device_.index, launch = std::move(kernel.launch)](const Arguments& args) {
            const DeviceGuard while_launching(index);
            launch(args);
          },
          kernel.workspace_bytes};
}

std::unique_ptr<UploadQueue> CudaBackend::make_upload_queue(size_t bytes) {
  const DeviceGuard guard(device_.index);
  return cuda::make_upload_queue(bytes, device_, copies_.get());
}

std::unique_ptr<DownloadQueue> CudaBackend::make_download_queue(size_t bytes) {
  const DeviceGuard guard(device_.index);
  return cuda::make_download_queue(bytes, device_);
}

std::function<void()> CudaBackend::record(std::function<void()> launches) {
  if (!settings_.graph) return launches;
  return replay_as_graph(std::move(launches), device_);
}

}  // namespace cuda

std::unique_ptr<Backend> make_cuda_backend(const Gpu& gpu, const GpuSettings& settings) {
  return std::make_unique<cuda::CudaBackend>(gpu, settings);
}

std::string gpu_library_versions() {
  return fmt::format("CUDA {}.{}, cuDNN {}.{}.{}", CUDART_VERSION / 1000,
                     CUDART_VERSION % 1000 / 10, CUDNN_MAJOR, CUDNN_MINOR, CUDNN_PATCHLEVEL);
}

}  // namespace passl
