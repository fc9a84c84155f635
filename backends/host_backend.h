#pragma once

// Memory management that the reference and CPU back ends share.

#include "core/runtime/backend.h"

namespace passl {

/// A back end whose device memory is ordinary host memory.
class HostBackend : public Backend {
 public:
  size_t memory_limit() const final;
  Buffer allocate(size_t bytes) final;
  void upload(std::byte* device, std::span<const std::byte> host) final;
  void download(std::span<std::byte> host, const std::byte* device) final;
};

}  // namespace passl
