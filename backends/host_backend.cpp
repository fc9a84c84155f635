#include "backends/host_backend.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include <sys/mman.h>
#include <unistd.h>

#include "core/support/allowance.h"
#include "core/support/error.h"
#include "core/support/text.h"

namespace passl {

size_t HostBackend::memory_limit() const {
  const size_t installed = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return std::min(installed, allowance().memory_bytes);
}

Buffer HostBackend::allocate(size_t bytes) {
  // Huge pages spare the strided accesses of convolutions most of their TLB misses.
  constexpr size_t kHugePage = size_t{2} << 20U;
  const size_t alignment = bytes >= kHugePage ? kHugePage : kAlignment;
  const size_t rounded = ceil_div(std::max<size_t>(bytes, 1), alignment) * alignment;
  Buffer buffer(static_cast<std::byte*>(std::aligned_alloc(alignment, rounded)),
                [](std::byte* memory) { std::free(memory); });
  if (!buffer) fail("out of memory: cannot allocate {}", format_bytes(bytes));
  if (alignment == kHugePage) madvise(buffer.get(), rounded, MADV_HUGEPAGE);
  std::memset(buffer.get(), 0, rounded);
  return buffer;
}

void HostBackend::upload(std::byte* device, std::span<const std::byte> host) {
  std::ranges::copy(host, device);
}

void HostBackend::download(std::span<std::byte> host, const std::byte* device) {
  std::copy_n(device, host.size(), host.begin());
}

}  // namespace passl
