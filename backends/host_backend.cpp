#include "backends/host_backend.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include <sys/mman.h>
#include <unistd.h>

#include "core/support/error.h"
#include "core/support/text.h"

namespace passl {

size_t HostBackend::memory_limit() const {
  const size_t installed = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return std::min(installed, cgroup_memory_limit("/proc/self/cgroup", "/sys/fs/cgroup"));
}

size_t cgroup_memory_limit(const std::filesystem::path& membership,
                           const std::filesystem::path& mount) {
  size_t limit = SIZE_MAX;
  // A limit on any ancestor of our control group applies too. A container sees its own group as the
  // root.
  const auto walk = [&](const std::filesystem::path& top, std::filesystem::path group,
                        const char* file) {
    for (;; group = group.parent_path()) {
      size_t bytes = 0;  // a group without a limit has "max", which fails to parse
      if (std::ifstream(top / group / file) >> bytes) limit = std::min(limit, bytes);
      if (group.empty()) return;
    }
  };
  std::string unified;  // our path in cgroups v2; `legacy` is the path in v1
  std::string legacy;
  std::ifstream lines(membership);
  for (std::string line; std::getline(lines, line);) {
    const size_t path = line.find(":/");
    if (path == std::string::npos) continue;
    if (line.starts_with("0::")) unified = line.substr(path + 2);
    if (line.rfind("memory", path) != std::string::npos) legacy = line.substr(path + 2);
  }
  walk(mount, unified, "memory.max");
  walk(mount / "memory", legacy, "memory.limit_in_bytes");
  return limit;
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
