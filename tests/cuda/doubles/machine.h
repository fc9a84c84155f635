#pragma once

// The simulated machine behind the doubles of the CUDA runtime, cuBLAS, cuDNN and NCCL. It is
// stricter than a real one. The host cannot touch device memory, and work runs only when something
// waits for it, in the most awkward order that streams and events allow.

#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include <cuda_runtime_api.h>

namespace passl::test::gpu {

struct GpuModel {
  std::string name = "NVIDIA H100 80GB HBM3";
  int major = 9;
  int minor = 0;
  /// The default is low, so that even small tensors take every loop of a kernel more than once.
  int multiprocessors = 2;
  int cache_per_multiprocessor = 384 << 10;
  size_t memory = size_t{80'000'000'000};
};

inline GpuModel t4() {
  return {.name = "Tesla T4",
          .major = 7,
          .minor = 5,
          .cache_per_multiprocessor = 100 << 10,
          .memory = 15'600'000'000};
}

struct Machine {
  std::vector<GpuModel> gpus{GpuModel{}};
  int driver = CUDART_VERSION;  // 0 for none
  size_t held_by_others = 0;    // the bytes that other programs hold on each GPU
  bool refuses_trials =
      false;  // grants only small tables and cuBLAS's 32 MB, so no engine is timed
  bool network_is_down = false;
  int failing_convolutions = 0;     // this many of the next convolutions are refused
  bool convolutions_fault = false;  // they fault in their kernel, after which every wait fails
  uint64_t timing_seed = 0;         // decides how long each of cuDNN's engines seems to take

  // What has happened
  std::set<int> contexts;  // the GPUs that have one
  bool has_faulted = false;
  int64_t microseconds = 0;  // of work on all GPUs
  int convolutions = 0;
  std::set<const void*> kernels;
  int kernel_launches = 0;
  int captures = 0;
  int graph_launches = 0;
  int graphs_under_way = 0;  // launched, and not yet run
  int most_graphs_under_way = 0;
  size_t pageable_bytes = 0;  // copied from or to ordinary memory, which stalls the host
};

Machine& machine();

// The rest is for the doubles, which hold a Lock while they use it.

std::recursive_mutex& mutex();
struct Lock : std::lock_guard<std::recursive_mutex> {
  Lock() : lock_guard(mutex()) {}  // NOLINT(modernize-use-equals-default)
};

/// Says on standard error which rule was broken, and returns `status`.
cudaError_t misuse(cudaError_t status, const std::string& rule);
/// Ends the process after a fault on the device, which a real GPU would not survive either.
[[noreturn]] void abort_with(const std::string& fault);

// memory.cpp

enum class Memory : uint8_t { device, pinned, pageable };
Memory kind_of(const void* address);
/// Aborts unless the range lies within one live allocation on a GPU.
void check_device_range(const void* address, size_t bytes);

/// Device memory can be read and written while one of these lives.
class DeviceAccess {
 public:
  DeviceAccess();
  DeviceAccess(const DeviceAccess&) = delete;
  DeviceAccess& operator=(const DeviceAccess&) = delete;
  ~DeviceAccess();
};

// devices.cpp

/// Returns the current GPU. Like any real CUDA call, it creates a context on GPU 0 if this thread
/// has none.
int current_gpu();
/// Returns the status of a wait. A fault is sticky: nothing clears it.
cudaError_t outcome();

// descriptions.cpp

/// Returns the JSON description from which cuDNN can plan for a GPU.
std::string description_of(const GpuModel& model);

// streams.cpp

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);
bool is_capturing();
/// Fails, and spoils the capture, if this thread is capturing a stream.
cudaError_t forbid_in_capture(const char* call);

}  // namespace passl::test::gpu
