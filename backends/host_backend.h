#pragma once

// Memory management that the reference and CPU back ends share.

#include <filesystem>

#include "core/runtime/backend.h"

namespace passl {

/// Returns the memory that a container or a Slurm job allows, or SIZE_MAX if there is no limit.
/// `membership` is the process's /proc/self/cgroup, and `mount` is where control groups are
/// mounted.
size_t cgroup_memory_limit(const std::filesystem::path& membership,
                           const std::filesystem::path& mount);

/// A back end whose device memory is ordinary host memory.
class HostBackend : public Backend {
 public:
  size_t memory_limit() const final;
  Buffer allocate(size_t bytes) final;
  void upload(std::byte* device, std::span<const std::byte> host) final;
  void download(std::span<std::byte> host, const std::byte* device) final;
};

}  // namespace passl
