#pragma once

// RAII wrappers for the resources of the CUDA runtime. A resource is created on the current device,
// so the caller must hold a DeviceGuard. Releasing a resource needs no guard.

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include <cuda_runtime_api.h>

#include "backends/cuda/device_guard.h"
#include "core/runtime/backend.h"

/// Calls a function of the CUDA runtime, and throws if it fails.
#define PASSL_CUDA(function, ...) ::passl::cuda::check(function(__VA_ARGS__), #function)

namespace passl::cuda {

void check(cudaError_t status, const char* call);
/// Reports a failure in a destructor on standard error. It stays silent while an exception is in
/// flight, since that is probably the cause.
void report_failed_release(const char* what, const char* reason);

template <class Pointer>
using Owned = std::unique_ptr<std::remove_pointer_t<Pointer>, std::function<void(Pointer)>>;

int current_device();

/// Takes ownership of a resource of the current device. `release` will run with that device
/// current.
template <class Pointer, class Release>
Owned<Pointer> own(Pointer resource, Release release) {
  return {resource, [index = current_device(), release](Pointer owned) {
            const DeviceGuard guard(index);
            release(owned);
          }};
}

/// Creates a stream that does not synchronise with the legacy default stream.
Owned<cudaStream_t> make_stream(bool high_priority = false);

/// Allocates device memory without zeroing it. The buffer is null if the GPU is out of memory.
Buffer try_device_memory(size_t bytes);
/// Allocates device memory without zeroing it, and throws if the GPU is out of memory.
Buffer device_memory(size_t bytes);
Buffer pinned_memory(size_t bytes);

/// Copies between any two kinds of memory, in the stream's order.
void copy(void* to, const void* from, size_t bytes, cudaStream_t stream);

/// Marks a point in a stream. An event that has never been set counts as complete.
class Event {
 public:
  enum Kind : uint8_t { ordering, timing };
  explicit Event(Kind kind = ordering);

  void set(cudaStream_t stream);
  /// Makes later work in `stream` wait for the event.
  void hold(cudaStream_t stream) const;
  /// Makes this thread wait for the event.
  void wait() const;
  double seconds_since(const Event& start) const;

 private:
  Owned<cudaEvent_t> event_;
};

/// The facts about a GPU that our own kernels need for a launch.
struct Device {
  int index;
  cudaStream_t stream;
  int multiprocessors;
  int64_t cache_bytes;  // of L2
};

/// Rounds a number of elements up to a multiple of 16 bytes, which is what tensor cores read at a
/// time.
inline int64_t padded_for_tensor_cores(int64_t elements, DType dtype) {
  const auto multiple = static_cast<int64_t>(16 / size_of(dtype));
  return ceil_div(elements, multiple) * multiple;
}

std::shared_ptr<const std::byte> upload_bytes(const Device& device,
                                              std::span<const std::byte> host);

/// Constants that a kernel needs at every launch. They stay on the GPU for as long as any copy of
/// the Table lives.
template <class T>
class Table {
 public:
  Table(const Device& device, const std::vector<T>& values)
      : memory_(upload_bytes(device, std::as_bytes(std::span(values)))) {}

  const T* data() const { return reinterpret_cast<const T*>(memory_.get()); }

 private:
  std::shared_ptr<const std::byte> memory_;
};

}  // namespace passl::cuda
