#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "core/operations/operation.h"

namespace passl {

/// Device memory. Only its back end may look behind the pointer.
using Buffer = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

/// Device addresses, in the order of the Operation's operands; null for absent ones.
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

/// An operation made ready for fixed shapes. Launching it allocates nothing, and assumes nothing
/// about what its outputs and workspace held before.
struct Kernel {
  std::function<void(const Arguments&)> launch;
  size_t workspace_bytes = 0;
};

/// How many sends or reads can be under way on one UploadQueue or DownloadQueue.
constexpr size_t kTransfersInFlight = 2;

/// Carries bytes to the device without waiting for its kernels.
class UploadQueue {
 public:
  virtual ~UploadQueue() = default;

  /// They arrive after the kernels launched so far, and before later ones. `host` is free at once.
  virtual void send(std::byte* device, std::span<const std::byte> host) = 0;
};

/// Carries bytes back, first in, first out.
class DownloadQueue {
 public:
  virtual ~DownloadQueue() = default;

  /// Asks for what `device` will hold after the kernels launched so far.
  virtual void request(const std::byte* device) = 0;
  /// Waits for the oldest request, and for no kernel launched after it.
  virtual void collect(std::span<std::byte> host) = 0;
};

/// The engines that a back end has chosen by timing them. A key names a problem, the device and the
/// library's release, and its value names the engine. Different engines round differently.
using EngineChoices = std::map<std::string, std::string>;

/// A device: memory, and kernels that run in the order of their launch.
class Backend {
 public:
  virtual ~Backend() = default;

  /// For people, as in "cpu (AVX2, 8 threads)".
  virtual std::string description() const = 0;
  /// The most that this process can plan to allocate. It leaves out `memory_in_use`.
  virtual size_t memory_limit() const = 0;
  /// What others held of a GPU when the back end was made. 0 for a host, which can swap.
  virtual size_t memory_in_use() const { return 0; }

  /// Zeroed, and aligned to kAlignment.
  virtual Buffer allocate(size_t bytes) = 0;
  virtual void upload(std::byte* device, std::span<const std::byte> host) = 0;
  /// Waits for the kernels launched so far.
  virtual void download(std::span<std::byte> host, const std::byte* device) = 0;

  /// The kernel lasts as long as the back end.
  virtual Kernel prepare(const Operation& operation) = 0;
  /// Has later kernels take these engines, wherever a key fits, in the place of timing any.
  virtual void adopt_engines(const EngineChoices& /*choices*/) {}
  /// Those adopted, and those chosen since.
  virtual EngineChoices engines() const { return {}; }

  /// Whether a launch returns before its kernel has run. If so, an UploadQueue keeps
  /// kTransfersInFlight copies of its bytes on the device.
  virtual bool runs_ahead() const { return false; }
  virtual std::unique_ptr<UploadQueue> make_upload_queue(size_t bytes);
  virtual std::unique_ptr<DownloadQueue> make_download_queue(size_t bytes);
  /// A faster way, if there is one, to repeat `launches`, which must launch the same kernels on the
  /// same addresses each time and do nothing else.
  virtual std::function<void()> record(std::function<void()> launches) { return launches; }
};

}  // namespace passl
