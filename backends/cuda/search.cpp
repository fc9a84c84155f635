#include "backends/cuda/search.h"

#include <cudnn.h>

#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/library.h"
#include "backends/gpu.h"
#include "core/support/error.h"

namespace passl {
namespace {

std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::string runtime_obstacle(cudaError_t status) {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    return "no NVIDIA driver is installed";
  }
  if (status == cudaErrorInsufficientDriver) {
    return fmt::format("the driver runs CUDA {}, and this program needs {}; update the driver",
                       version_text(driver), version_text(CUDART_VERSION));
  }
  if (status == cudaErrorNoDevice) return "the driver shows none; check CUDA_VISIBLE_DEVICES";
  return fmt::format("CUDA says: {}; check nvidia-smi", cudaGetErrorString(status));
}

std::string library_obstacle() {
  // cuBLAS goes first, so that cuDNN finds the same copy of it.
  for (const cuda::Library* library : {&cuda::driver(), &cuda::cublas(), &cuda::cudnn()}) {
    if (!library->obstacle().empty()) return library->obstacle();
  }
  // cuDNN's file has the same name for every CUDA release, so it must be asked which release it is
  // for.
  const auto cudnn_cuda_version =
      static_cast<int>(PASSL_FUNCTION(cuda::cudnn(), cudnnGetCudartVersion)());
  if (cudnn_cuda_version / 1000 == CUDART_VERSION / 1000) return "";
  return fmt::format("{} is for CUDA {}, and this program for CUDA {}; pip install {}",
                     cuda::cudnn().path(), version_text(cudnn_cuda_version),
                     version_text(CUDART_VERSION), cuda::for_this_cuda("nvidia-cudnn"));
}

}  // namespace

std::string cuda::gpu_obstacle(const std::string& name, int capability, int built_for,
                               size_t cudnn_version) {
  const std::string description =
      fmt::format("the {} has compute capability {:.1f}", name, capability / 10.0);
  if (capability < built_for)
    return fmt::format("{}, and this program was built for {:.1f} and later", description,
                       built_for / 10.0);
  if (capability < 75 && cudnn_version >= 91100)
    return fmt::format("{}, which cuDNN has dropped since 9.11; pip install '{}<9.11'", description,
                       for_this_cuda("nvidia-cudnn"));
  return "";
}

std::vector<std::string> locate_gpu_libraries() {
  std::vector<const cuda::Library*> libraries{&cuda::cublas(), &cuda::cudnn()};
#ifdef PASSL_HAS_NCCL
  libraries.push_back(&cuda::nccl());
#endif
  std::vector<std::string> places;
  places.reserve(libraries.size());
  for (const cuda::Library* library : libraries)
    places.push_back(library->obstacle().empty() ? library->path() : library->obstacle());
  if (cuda::cudnn().obstacle().empty()) {
    const size_t version = PASSL_FUNCTION(cuda::cudnn(), cudnnGetVersion)();
    places[1] += fmt::format(" ({}.{}.{})", version / 10000, version / 100 % 100, version % 100);
  }
  return places;
}

GpuSearch find_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) {
    return {{}, runtime_obstacle(status == cudaSuccess ? cudaErrorNoDevice : status)};
  }
  GpuSearch search{{}, library_obstacle()};
  if (!search.obstacle.empty()) return search;
  for (int index = 0; index < count; ++index) {
    cudaDeviceProp properties{};
    PASSL_CUDA(cudaGetDeviceProperties, &properties, index);
    const std::string obstacle = cuda::gpu_obstacle(
        properties.name, 10 * properties.major + properties.minor, PASSL_OLDEST_ARCHITECTURE,
        PASSL_FUNCTION(cuda::cudnn(), cudnnGetVersion)());
    if (!obstacle.empty()) {
      search.obstacle = obstacle;
      continue;
    }
    search.gpus.push_back({.index = index,
                           .name = properties.name,
                           .has_bf16 = properties.major >= 8,
                           .id = std::string(properties.uuid.bytes, sizeof properties.uuid.bytes),
                           .has_fp16 = properties.major >= 7});
  }
  if (!search.gpus.empty()) search.obstacle.clear();
  return search;
}

}  // namespace passl
