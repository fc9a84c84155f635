#include <algorithm>
#include <cstring>
#include <map>

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include "tests/cuda/doubles/machine.h"

namespace passl::test::gpu {
namespace {

constexpr size_t kArenaBytes = size_t{2} << 30U;
constexpr size_t kPage = 4096;
constexpr size_t kGap = 256;  // between allocations, and their alignment

struct Allocation {
  size_t bytes;
  int gpu_index;
};
using Allocations = std::map<const char*, Allocation>;

Allocations on_device;
Allocations pinned;
size_t reach = 0;  // how much of the arena has ever been handed out
int exposures = 0;

char* arena() {
  static auto* const base = static_cast<char*>(
      mmap(nullptr, kArenaBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  return base;
}

bool holds(const Allocations& allocations, const void* address, size_t bytes) {
  const auto* start = static_cast<const char*>(address);
  auto found = allocations.upper_bound(start);
  if (found == allocations.begin()) return false;
  --found;
  return start + bytes <= found->first + found->second.bytes;
}

size_t free_bytes() {
  size_t left = machine().gpus.at(current_gpu()).memory - machine().held_by_others;
  for (const auto& [start, allocation] : on_device) {
    if (allocation.gpu_index == current_gpu()) left -= std::min(left, allocation.bytes);
  }
  return left;
}

size_t first_fit(size_t bytes) {
  size_t offset = kGap;
  for (const auto& [start, allocation] : on_device) {
    if (arena() + offset + bytes + kGap <= start) break;
    offset = (start - arena() + allocation.bytes + 2 * kGap - 1) / kGap * kGap;
  }
  return offset;
}

/// Exposes only the pages that it fills, which is much faster than a DeviceAccess.
void fill_with_nan(size_t offset, size_t bytes) {
  const auto protect = [&](int access) {
    if (exposures == 0) mprotect(arena() + offset / kPage * kPage, offset % kPage + bytes, access);
  };
  protect(PROT_READ | PROT_WRITE);
  std::memset(arena() + offset, 0xFF, bytes);
  protect(PROT_NONE);
}

void check_range(const void* address, size_t bytes, Memory kind) {
  if (kind == Memory::device) check_device_range(address, bytes);
  if (kind == Memory::pinned && !holds(pinned, address, bytes)) {
    abort_with("a copy overruns pinned memory, or outlives it");
  }
}

}  // namespace

Memory kind_of(const void* address) {
  if (address >= arena() && address < arena() + kArenaBytes) return Memory::device;
  return holds(pinned, address, 1) ? Memory::pinned : Memory::pageable;
}

void check_device_range(const void* address, size_t bytes) {
  if (bytes > 0 && !holds(on_device, address, bytes)) abort_with("an access outside device memory");
}

DeviceAccess::DeviceAccess() {
  if (exposures++ == 0) mprotect(arena(), kArenaBytes, PROT_READ | PROT_WRITE);
}

DeviceAccess::~DeviceAccess() {
  if (--exposures == 0) mprotect(arena(), kArenaBytes, PROT_NONE);
}

}  // namespace passl::test::gpu

using namespace passl::test::gpu;

// With the default of 256 MB, nearly every allocation on the host gets new pages, which are slow.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
const char* __asan_default_options() { return "quarantine_size_mb=16"; }

cudaError_t cudaMalloc(void** devPtr, size_t size) {
  const Lock lock;
  if (const cudaError_t status = forbid_in_capture("cudaMalloc")) return status;
  const size_t offset = first_fit(size);
  if (machine().refuses_trials && size > 4096 && size != 32 << 20) return cudaErrorMemoryAllocation;
  if (size > free_bytes() || offset + size + kGap > kArenaBytes) return cudaErrorMemoryAllocation;
  if (const size_t end = offset + size + kGap; end > reach) {
    ASAN_POISON_MEMORY_REGION(arena() + reach, end - reach);
    reach = end / 8 * 8;
  }
  *devPtr = arena() + offset;
  on_device[arena() + offset] = {size, current_gpu()};
  ASAN_UNPOISON_MEMORY_REGION(*devPtr, size);
  // Only so much is filled with NaN, since each page that is touched slows every DeviceAccess.
  fill_with_nan(offset, std::min<size_t>(size, 256 << 10));
  return cudaSuccess;
}

cudaError_t cudaFree(void* devPtr) {
  if (const cudaError_t status = cudaDeviceSynchronize()) return status;  // as the real one does
  const Lock lock;
  const auto found = on_device.find(static_cast<char*>(devPtr));
  if (found == on_device.end()) return misuse(cudaErrorInvalidValue, "that was not allocated");
  ASAN_POISON_MEMORY_REGION(devPtr, found->second.bytes);
  if (found->second.bytes > 16 * kPage) {
    const size_t start = (found->first - arena()) / kPage * kPage + kPage;
    madvise(arena() + start, (found->second.bytes - kPage) / kPage * kPage, MADV_DONTNEED);
  }
  on_device.erase(found);
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  const Lock lock;
  *free = free_bytes();
  *total = machine().gpus.at(current_gpu()).memory;
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** pHost, size_t size, unsigned /*flags*/) {
  const Lock lock;
  if (const cudaError_t status = forbid_in_capture("cudaHostAlloc")) return status;
  *pHost = std::memset(new char[size], 0xFF, size);
  pinned[static_cast<char*>(*pHost)] = {size, current_gpu()};
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* ptr) {
  const Lock lock;
  if (const cudaError_t status = forbid_in_capture("cudaFreeHost")) return status;
  if (pinned.erase(static_cast<char*>(ptr)) == 0)
    return misuse(cudaErrorInvalidValue, "not pinned");
  delete[] static_cast<char*>(ptr);
  return cudaSuccess;
}

/// The host's side is read or written when the copy runs, whatever kind of memory it is.
cudaError_t cudaMemcpyAsync(void* dst, const void* src, size_t count, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const Lock lock;
  if (kind != cudaMemcpyDefault) return misuse(cudaErrorInvalidValue, "let addresses say the way");
  const Memory to = kind_of(dst);
  const Memory from = kind_of(src);
  if (to == Memory::pageable || from == Memory::pageable) {
    if (const cudaError_t status = forbid_in_capture("a pageable copy")) return status;
    machine().pageable_bytes += count;
  }
  return enqueue(stream, [=] {
    check_range(dst, count, to);
    check_range(src, count, from);
    std::memcpy(dst, src, count);
  });
}

cudaError_t cudaMemsetAsync(void* devPtr, int value, size_t count, cudaStream_t stream) {
  const Lock lock;
  return enqueue(stream, [=] {
    check_device_range(devPtr, count);
    std::memset(devPtr, value, count);
  });
}
