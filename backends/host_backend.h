#pragma once

#include <filesystem>

#include "core/runtime/backend.h"

namespace passl {

/// What a container or a Slurm job allows, given the process's `membership` file and where control
/// groups are mounted. SIZE_MAX if there is no limit.
size_t cgroup_memory_limit(const std::filesystem::path& membership,
                           const std::filesystem::path& mount);

/// The memory of back ends that compute on the host.
class HostBackend : public Backend {
 public:
  size_t memory_limit() const final;
  Buffer allocate(size_t bytes) final;
  void upload(std::byte* device, std::span<const std::byte> host) final;
  void download(std::span<std::byte> host, const std::byte* device) final;
};

}  // namespace passl
