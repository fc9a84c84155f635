#pragma once

// Point-to-point messages between a parameter server and its clients.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>

#include "core/distributed/process_group.h"

namespace passl {

/// Thrown by a send or a receive on a MessageQueue that has been closed.
class MessageQueueClosed : public std::runtime_error {
 public:
  MessageQueueClosed() : std::runtime_error("the parameter server has stopped") {}
};

/// Carries messages between numbered endpoints, which may be threads or ranks. Messages of one kind
/// from one endpoint to another arrive in order. Only one thread at a time may act as an endpoint.
class MessageQueue {
 public:
  /// As the sender of a control message, this matches every endpoint.
  static constexpr int kAnyEndpoint = -1;
  enum Kind : uint8_t {
    control,  // a short request or reply
    data,     // the contents of tensors; the receiver must name the sender
  };

  virtual ~MessageQueue() = default;

  /// Sends a message. The call may block until the message has been received.
  virtual void send(int from, int to, Kind kind, std::span<const std::byte> bytes) = 0;
  /// Waits for a message, which must be exactly as long as `bytes`.
  virtual void receive(int from, int to, Kind kind, std::span<std::byte> bytes) = 0;
  /// Ends every wait in this process, now and later, with MessageQueueClosed.
  virtual void close() = 0;
};

/// Makes a queue whose endpoints are threads of this process.
std::unique_ptr<MessageQueue> make_local_message_queue();

}  // namespace passl
