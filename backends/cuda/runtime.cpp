#include "backends/cuda/runtime.h"

#include <algorithm>
#include <cstdio>
#include <exception>

#include "core/support/error.h"
#include "core/support/text.h"

namespace passl::cuda {
namespace {

void check_release(cudaError_t status, const char* what) {
  if (status != cudaSuccess && status != cudaErrorCudartUnloading) {
    report_failed_release(what, cudaGetErrorString(status));
  }
}

}  // namespace

void check(cudaError_t status, const char* call) {
  if (status != cudaSuccess) fail("{} failed: {}", call, cudaGetErrorString(status));
}

void report_failed_release(const char* what, const char* reason) {
  if (std::uncaught_exceptions() > 0) return;
  std::fprintf(stderr, "warning: cannot release %s: %s\n", what, reason);
}

int current_device() {
  int index = 0;
  PASSL_CUDA(cudaGetDevice, &index);
  return index;
}

Owned<cudaStream_t> make_stream(bool high_priority) {
  int least = 0;
  int greatest = 0;
  PASSL_CUDA(cudaDeviceGetStreamPriorityRange, &least, &greatest);
  cudaStream_t stream = nullptr;
  PASSL_CUDA(cudaStreamCreateWithPriority, &stream, cudaStreamNonBlocking,
             high_priority ? greatest : least);
  return own(stream,
             [](cudaStream_t owned) { check_release(cudaStreamDestroy(owned), "a stream"); });
}

Buffer try_device_memory(size_t bytes) {
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, std::max<size_t>(bytes, 1));
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();  // clears the error, so that no library takes it for its own
    memory = nullptr;
  } else {
    check(status, "cudaMalloc");
  }
  return own(static_cast<std::byte*>(memory),
             [](std::byte* owned) { check_release(cudaFree(owned), "GPU memory"); });
}

Buffer device_memory(size_t bytes) {
  if (Buffer memory = try_device_memory(bytes)) return memory;
  size_t free = 0;
  size_t total = 0;
  PASSL_CUDA(cudaMemGetInfo, &free, &total);
  fail(
      "out of GPU memory: cannot allocate {}, with {} of {} free. Stop other programs on the GPU, "
      "or lower memory_limit_gb.",
      format_bytes(bytes), format_bytes(free), format_bytes(total));
}

Buffer pinned_memory(size_t bytes) {
  void* memory = nullptr;
  PASSL_CUDA(cudaHostAlloc, &memory, std::max<size_t>(bytes, 1), cudaHostAllocDefault);
  return own(static_cast<std::byte*>(memory),
             [](std::byte* owned) { check_release(cudaFreeHost(owned), "pinned memory"); });
}

void copy(void* to, const void* from, size_t bytes, cudaStream_t stream) {
  if (bytes > 0) PASSL_CUDA(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, stream);
}

Event::Event(Kind kind) {
  // Waits block instead of spinning, because a spinning thread would take a core from the loader.
  const unsigned flags = cudaEventBlockingSync | (kind == timing ? 0U : cudaEventDisableTiming);
  cudaEvent_t event = nullptr;
  PASSL_CUDA(cudaEventCreateWithFlags, &event, flags);
  event_ =
      own(event, [](cudaEvent_t owned) { check_release(cudaEventDestroy(owned), "an event"); });
}

void Event::set(cudaStream_t stream) { PASSL_CUDA(cudaEventRecord, event_.get(), stream); }

void Event::hold(cudaStream_t stream) const {
  PASSL_CUDA(cudaStreamWaitEvent, stream, event_.get(), cudaEventWaitDefault);
}

void Event::wait() const { PASSL_CUDA(cudaEventSynchronize, event_.get()); }

double Event::seconds_since(const Event& start) const {
  wait();
  float milliseconds = 0;
  PASSL_CUDA(cudaEventElapsedTime, &milliseconds, start.event_.get(), event_.get());
  return milliseconds / 1e3;
}

std::shared_ptr<const std::byte> upload_bytes(const Device& device,
                                              std::span<const std::byte> host) {
  Buffer memory = device_memory(host.size());
  copy(memory.get(), host.data(), host.size(), device.stream);
  PASSL_CUDA(cudaStreamSynchronize, device.stream);
  return memory;
}

}  // namespace passl::cuda
