#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include <cuda.h>

#include "tests/cuda/doubles/machine.h"

namespace passl::test::gpu {
namespace {

thread_local int selected = -1;  // the GPU whose context is current, if any

bool exists(int index) { return index >= 0 && index < std::ssize(machine().gpus); }

}  // namespace

Machine& machine() {
  static Machine only;
  return only;
}

std::recursive_mutex& mutex() {
  static std::recursive_mutex only;
  return only;
}

cudaError_t misuse(cudaError_t status, const std::string& rule) {
  std::fprintf(stderr, "CUDA was misused: %s\n", rule.c_str());
  return status;
}

void abort_with(const std::string& fault) {
  std::fprintf(stderr, "fault on the GPU: %s\n", fault.c_str());
  std::abort();
}

int current_gpu() {
  if (selected < 0) cudaSetDevice(0);
  return selected;
}

cudaError_t outcome() { return machine().has_faulted ? cudaErrorIllegalAddress : cudaSuccess; }

}  // namespace passl::test::gpu

using namespace passl::test::gpu;

cudaError_t cudaDriverGetVersion(int* driverVersion) {
  *driverVersion = machine().driver;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (machine().driver / 1000 < CUDART_VERSION / 1000) return cudaErrorInsufficientDriver;
  if (machine().gpus.empty()) return cudaErrorNoDevice;
  *count = static_cast<int>(machine().gpus.size());
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int device) {
  if (!exists(device)) return cudaErrorInvalidDevice;
  const GpuModel& model = machine().gpus[device];
  *prop = {};
  model.name.copy(prop->name, sizeof prop->name - 1);
  prop->uuid.bytes[0] = static_cast<char>(device);
  prop->major = model.major;
  prop->minor = model.minor;
  prop->multiProcessorCount = model.multiprocessors;
  prop->l2CacheSize = model.multiprocessors * model.cache_per_multiprocessor;
  prop->totalGlobalMem = model.memory;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (!exists(device)) return cudaErrorInvalidDevice;
  const Lock lock;
  selected = *machine().contexts.insert(device).first;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = std::max(selected, 0);
  return cudaSuccess;
}

// A context is its GPU's number, counted from 1.
CUresult cuCtxGetCurrent(CUcontext* pctx) {
  *pctx = reinterpret_cast<CUcontext>(intptr_t{selected} + 1);  // NOLINT(performance-no-int-to-ptr)
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
  selected = static_cast<int>(reinterpret_cast<intptr_t>(ctx)) - 1;
  return CUDA_SUCCESS;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attr, const void* func) {
  *attr = {};
  return func != nullptr ? cudaSuccess : cudaErrorInvalidDeviceFunction;
}

cudaError_t cudaGetLastError() { return outcome(); }

const char* cudaGetErrorString(cudaError_t error) {
  thread_local std::string text;
  text = "error " + std::to_string(error);
  return text.c_str();
}
