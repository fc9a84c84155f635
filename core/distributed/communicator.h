#pragma once

// Communication of tensors between the devices of several ranks. backends/ implements it with MPI
// and with NCCL.

#include "core/distributed/process_group.h"
#include "core/runtime/backend.h"

namespace passl {

namespace op {
struct Collective;
}

/// One end of a point-to-point transfer between two ranks.
struct Transfer {
  enum Way : uint8_t { send, receive };

  Way way;
  int peer;
  std::byte* memory;
  size_t bytes;
};

/// Moves tensors between the devices of a process group's ranks. All ranks must start the same
/// collectives in the same order.
class Communicator {
 public:
  explicit Communicator(ProcessGroup& process_group) : process_group_(process_group) {}
  virtual ~Communicator() = default;

  ProcessGroup& process_group() const { return process_group_; }

  /// Starts a collective. It runs after the kernels launched and the collectives started so far,
  /// and may overlap later kernels. The communicator keeps a reference to `op`, which must
  /// therefore live until the collective has finished.
  virtual void start(const op::Collective& op, DType dtype, const std::byte* in,
                     std::byte* out) = 0;
  /// Makes later kernels wait for everything that has been started.
  virtual void finish() = 0;

  /// Starts a send or a receive. It joins the same queue as the collectives, and blocks that queue
  /// until the matching transfer reaches the head of the peer's. All ranks must therefore start
  /// their transfers in one global order.
  virtual void start_transfer(const Transfer& transfer);
  /// Makes later kernels wait for the last transfer that used this memory, and for no later one.
  virtual void finish_transfer(const std::byte* /*memory*/) { finish(); }

  /// Wraps a collective as a kernel, which keeps its own copy of `op`.
  Kernel prepare(const op::Collective& op, const Operation& operation);

 private:
  ProcessGroup& process_group_;
};

/// A rank's links along each axis of a layout. One that no collective needs may be null.
struct Communicators {
  Communicator* replicas = nullptr;
  Communicator* stages = nullptr;
  Communicator* tensor_ranks = nullptr;
};

}  // namespace passl
