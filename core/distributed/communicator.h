#pragma once

#include "core/distributed/process_group.h"
#include "core/runtime/backend.h"

namespace passl {

namespace op {
struct Collective;
}

/// One end of a message between two ranks.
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

  /// Begins after the kernels launched so far and the collectives started so far, and goes on
  /// beside later kernels. `op` must last until it has finished.
  virtual void start(const op::Collective& op, DType dtype, const std::byte* in,
                     std::byte* out) = 0;
  /// Makes later kernels wait for all that has been started.
  virtual void finish() = 0;

  /// Joins the same queue as the collectives, and holds it up until the peer's end reaches the head
  /// of its own. So all ranks must start their transfers in one order.
  virtual void start_transfer(const Transfer& transfer);
  /// Makes later kernels wait for the last transfer that used this memory, and for no later one.
  virtual void finish_transfer(const std::byte* /*memory*/) { finish(); }

  /// Wraps a collective as a kernel, which keeps its own copy of `op`.
  Kernel prepare(const op::Collective& op, const Operation& operation);

 private:
  ProcessGroup& process_group_;
};

}  // namespace passl
