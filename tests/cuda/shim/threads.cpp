// Runs a grid: its blocks one after another, and a block's threads as fibers, each until it meets a
// barrier. Both go in shuffled order, so a missing barrier shows as a wrong answer.

#include <algorithm>
#include <array>
#include <numeric>
#include <random>

#include <boost/context/fiber.hpp>
#include <cuda_runtime.h>
#include <sanitizer/asan_interface.h>

#include "tests/cuda/doubles/machine.h"

uint3 threadIdx;
uint3 blockIdx;
dim3 gridDim;  // NOLINT(bugprone-throwing-static-initialization)

namespace passl::cuda {
float shared_floats[48 * 1024 / 4];  // NOLINT(modernize-avoid-c-arrays): as the kernels declare it
}

namespace passl::test::gpu {
namespace {

namespace context = boost::context;

constexpr unsigned kWarp = 32;
constexpr unsigned kMostThreads = 1024;

// NOLINTNEXTLINE(bugprone-random-generator-seed): a failure should repeat
class Block {
 public:
  void run(unsigned size, const std::function<void()>& body) {
    body_ = &body;
    size_ = size;
    finished_ = 0;
    whole_.waiting.clear();
    runnable_.resize(size);
    std::iota(runnable_.begin(), runnable_.end(), 0U);
    while (!runnable_.empty()) {
      std::swap(runnable_[random() % runnable_.size()], runnable_.back());
      threadIdx = {runnable_.back(), 0, 0};
      runnable_.pop_back();
      resume(threads_[threadIdx.x]);
    }
    if (finished_ != size) abort_with("only some threads of a block or warp reached a barrier");
  }

  void synchronize() { wait_at(whole_, size_); }

  /// Successive exchanges use two buffers in turn, so one barrier is enough for each.
  float exchange(float value, unsigned distance) {
    const unsigned self = threadIdx.x;
    auto& offered = offered_[exchanges_[self]++ % 2];
    offered[self] = value;
    wait_at(warps_[self / kWarp], kWarp);
    return offered[self ^ distance];
  }

  std::minstd_rand random;

 private:
  struct Thread {
    context::fiber fiber;
    context::fiber scheduler;
  };
  struct Barrier {
    std::vector<unsigned> waiting;
  };

  void resume(Thread& thread) {
    if (!thread.fiber) {
      // Stacks of one size would all compete for the same lines of the cache.
      thread.fiber = {std::allocator_arg,
                      context::fixedsize_stack((256 << 10) + 1344 * (threadIdx.x % 49)),
                      [this, &thread](context::fiber&& scheduler) -> context::fiber {
                        thread.scheduler = std::move(scheduler);
                        for (;;) {
                          (*body_)();
                          ++finished_;
                          suspend();
                        }
                      }};
    }
    thread.fiber = std::move(thread.fiber).resume();
  }

  void suspend() {
    context::fiber& scheduler = threads_[threadIdx.x].scheduler;
    scheduler = std::move(scheduler).resume();
  }

  void wait_at(Barrier& barrier, unsigned expected) {
    barrier.waiting.push_back(threadIdx.x);
    if (barrier.waiting.size() == expected) {
      runnable_.insert(runnable_.end(), barrier.waiting.begin(), barrier.waiting.end());
      barrier.waiting.clear();
    }
    suspend();
  }

  const std::function<void()>* body_ = nullptr;
  unsigned size_ = 0;
  unsigned finished_ = 0;
  std::vector<unsigned> runnable_;
  std::array<Thread, kMostThreads> threads_;
  std::array<std::array<float, kMostThreads>, 2> offered_{};
  std::array<unsigned, kMostThreads> exchanges_{};  // the same throughout a warp
  Barrier whole_;
  std::array<Barrier, kMostThreads / kWarp> warps_;
};

/// Never destroyed, since that would unwind the fibers' stacks.
Block& block() {
  static auto* const only = new Block;
  return *only;
}

void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread) {
  const size_t shared = config.dynamicSmemBytes / sizeof(float);
  ASAN_POISON_MEMORY_REGION(cuda::shared_floats, sizeof cuda::shared_floats);
  ASAN_UNPOISON_MEMORY_REGION(cuda::shared_floats, shared * sizeof(float));
  std::vector<unsigned> order(config.gridDim.x);
  std::iota(order.begin(), order.end(), 0U);
  std::ranges::shuffle(order, block().random);
  gridDim = config.gridDim;
  for (const unsigned index : order) {
    blockIdx = {index, 0, 0};
    std::fill_n(cuda::shared_floats, shared, NAN);
    block().run(config.blockDim.x, thread);
  }
}

}  // namespace

cudaError_t launch_kernel(const cudaLaunchConfig_t& config, const void* kernel,
                          std::function<void()> thread) {
  const Lock lock;
  const dim3 grid = config.gridDim;
  const dim3 size = config.blockDim;
  if (grid.x == 0 || grid.x > INT32_MAX || size.x == 0 || size.x > kMostThreads ||
      size.x % kWarp != 0 || grid.y * grid.z * size.y * size.z != 1 ||
      config.dynamicSmemBytes > sizeof cuda::shared_floats) {
    return misuse(cudaErrorInvalidConfiguration, "a launch's sizes are out of range");
  }
  machine().kernels.insert(kernel);
  ++machine().kernel_launches;
  return enqueue(config.stream, [config, thread = std::move(thread)] { run_grid(config, thread); });
}

}  // namespace passl::test::gpu

// NOLINTBEGIN(bugprone-reserved-identifier)
void __syncthreads() { passl::test::gpu::block().synchronize(); }

float __shfl_xor_sync(unsigned mask, float value, int distance) {
  if (mask != 0xFFFFFFFFU) passl::test::gpu::abort_with("the shim shuffles only whole warps");
  return passl::test::gpu::block().exchange(value, distance);
}
// NOLINTEND(bugprone-reserved-identifier)
