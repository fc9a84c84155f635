#pragma once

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

/// The CUDA runtime's resources, as objects that release them. They are made on the current device,
/// so the caller holds a DeviceGuard. Releasing one needs none.
namespace passl::cuda {

void check(cudaError_t status, const char* call);
/// For destructors: reports a failure on standard error, unless it follows from an earlier one.
void report_failed_release(const char* what, const char* reason);

template <class Pointer>
using Owned = std::unique_ptr<std::remove_pointer_t<Pointer>, std::function<void(Pointer)>>;

int current_device();

/// Takes charge of a resource of the current device. `release` runs with that device current.
template <class Pointer, class Release>
Owned<Pointer> own(Pointer resource, Release release) {
  return {resource, [index = current_device(), release](Pointer owned) {
            const DeviceGuard guard(index);
            release(owned);
          }};
}

/// One that does not synchronise with the legacy default stream.
Owned<cudaStream_t> make_stream(bool urgent = false);

/// Not zeroed. Empty if the card has no room.
Buffer try_device_memory(size_t bytes);
/// Not zeroed.
Buffer device_memory(size_t bytes);
Buffer pinned_memory(size_t bytes);

/// Copies between any two kinds of memory, in the stream's order.
void copy(void* to, const void* from, size_t bytes, cudaStream_t stream);

/// A point in a stream. Until it is first set, it counts as passed.
class Event {
 public:
  enum Kind : uint8_t { ordering, timing };
  explicit Event(Kind kind = ordering);

  void set(cudaStream_t stream);
  /// Makes later work in `stream` wait for it.
  void hold(cudaStream_t stream) const;
  /// Makes this thread wait for it.
  void wait() const;
  double seconds_since(const Event& start) const;

 private:
  Owned<cudaEvent_t> event_;
};

/// What our own kernels need to know of the card.
struct Device {
  int index;
  cudaStream_t stream;
  int multiprocessors;
};

std::shared_ptr<const std::byte> upload_bytes(const Device& device,
                                              std::span<const std::byte> host);

/// Numbers that a kernel needs at every launch, kept on the card for as long as any copy lives.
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
