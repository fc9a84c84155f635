#pragma once

#include "core/backend.h"

namespace passl {

/// The memory of back ends that compute on the host.
class HostBackend : public Backend {
 public:
  size_t memory_limit() const final;
  Buffer allocate(size_t bytes) final;
  void upload(std::byte* device, std::span<const std::byte> host) final;
  void download(std::span<std::byte> host, const std::byte* device) final;
};

}  // namespace passl
