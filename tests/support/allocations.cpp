#include "tests/support/allocations.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

namespace {

std::atomic<size_t> largest;

}  // namespace

size_t passl::test::largest_allocation_in(const std::function<void()>& action) {
  largest = 0;
  action();
  return largest;
}

void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  bytes = std::max<size_t>(bytes, 1);
  if (bytes > largest) largest = bytes;
  return std::malloc(bytes);
}

void* operator new(size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}

[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { operator delete(memory); }
