#pragma once

// The interface between the engine and a device: memory, transfers, and kernels for operations.

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "core/operations/operation.h"

namespace passl {

/// Owns device memory. Only the back end that allocated it may dereference the pointer.
using Buffer = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

/// The device addresses of an Operation's operands, in the same order. An absent operand is null.
struct Arguments {
  std::span<std::byte* const> inputs;
  std::span<std::byte* const> outputs;
  std::byte* workspace = nullptr;

  template <class T>
  const T* in(size_t slot) const {
    return reinterpret_cast<const T*>(inputs[slot]);
  }
  template <class T>
  T* out(size_t slot = 0) const {
    return reinterpret_cast<T*>(outputs[slot]);
  }
  template <class T>
  T* scratch(size_t byte_offset = 0) const {
    return reinterpret_cast<T*>(workspace + byte_offset);
  }
};

/// An operation prepared for fixed shapes. A launch allocates nothing, and assumes nothing about
/// what the outputs and the workspace held before.
struct Kernel {
  std::function<void(const Arguments&)> launch;
  size_t workspace_bytes = 0;
};

/// The most transfers that can be in flight on one UploadQueue or DownloadQueue.
constexpr size_t kTransfersInFlight = 2;

/// Copies bytes to the device without waiting for its kernels.
class UploadQueue {
 public:
  virtual ~UploadQueue() = default;

  /// The bytes arrive after the kernels launched so far, and before later ones. The caller may
  /// reuse `host` as soon as this returns.
  virtual void send(std::byte* device, std::span<const std::byte> host) = 0;
};

/// Copies bytes from the device, first in, first out.
class DownloadQueue {
 public:
  virtual ~DownloadQueue() = default;

  /// Requests the bytes that `device` will hold after the kernels launched so far.
  virtual void request(const std::byte* device) = 0;
  /// Waits for the oldest request, and for no kernel launched after it.
  virtual void collect(std::span<std::byte> host) = 0;
};

/// The cuDNN engines that a back end has chosen by timing them. A key names a problem, the device
/// and the library's release, and its value names the engine. They are recorded because different
/// engines round differently.
using EngineChoices = std::map<std::string, std::string>;

/// A device that has memory, and runs kernels in the order of their launch.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Describes the device for the user, as in "cpu (AVX2, 8 threads)".
  virtual std::string description() const = 0;
  /// Returns the most bytes that this process can plan to allocate. `memory_in_use` has been
  /// subtracted already.
  virtual size_t memory_limit() const = 0;
  /// Returns the bytes that other programs held on a GPU when the back end was made. It is 0 for a
  /// host, which can swap.
  virtual size_t memory_in_use() const { return 0; }

  /// Allocates memory that is zeroed and aligned to kAlignment.
  virtual Buffer allocate(size_t bytes) = 0;
  virtual void upload(std::byte* device, std::span<const std::byte> host) = 0;
  /// Waits for the kernels launched so far, and then copies.
  virtual void download(std::span<std::byte> host, const std::byte* device) = 0;

  /// Prepares a kernel, which may be launched for as long as the back end lives.
  virtual Kernel prepare(const Operation& operation) = 0;
  /// Prepares one kernel for a Conv and the FrozenNorm of its result, if the back end has one that
  /// is faster than the two. It takes the Conv's inputs, followed by the FrozenNorm's other than x.
  virtual std::optional<Kernel> prepare_folded(const Operation& /*conv*/,
                                               const Operation& /*norm*/) {
    return {};
  }
  /// Makes later calls of `prepare` use these engines wherever a key matches, instead of timing
  /// any.
  virtual void adopt_engines(const EngineChoices& /*choices*/) {}
  /// Returns the engines that were adopted, and those chosen since.
  virtual EngineChoices engines() const { return {}; }

  /// Returns whether a launch can return before its kernel has run. If so, an UploadQueue keeps
  /// kTransfersInFlight copies of its bytes on the device.
  virtual bool runs_ahead() const { return false; }
  virtual std::unique_ptr<UploadQueue> make_upload_queue(size_t bytes);
  virtual std::unique_ptr<DownloadQueue> make_download_queue(size_t bytes);
  /// Returns a function that does what `launches` does, possibly faster, as a CUDA graph does.
  /// `launches` must launch the same kernels on the same addresses each time, and do nothing else.
  virtual std::function<void()> record(std::function<void()> launches) { return launches; }
};

}  // namespace passl
