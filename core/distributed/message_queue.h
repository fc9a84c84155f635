#pragma once

#include <span>
#include <stdexcept>

#include "core/distributed/process_group.h"

namespace passl {

/// What a wait on a closed MessageQueue throws.
class MessageQueueClosed : public std::runtime_error {
 public:
  MessageQueueClosed() : std::runtime_error("the parameter server has stopped") {}
};

/// Carries bytes between numbered parties, which may be threads or ranks. Letters of one kind from
/// one party to another arrive in order. Each party must call it from one thread at a time.
class MessageQueue {
 public:
  static constexpr int kAnyone = -1;
  /// Only a `note` can be taken from kAnyone.
  enum Kind : uint8_t { note, parcel };

  virtual ~MessageQueue() = default;

  /// May wait until the letter is taken.
  virtual void send(int from, int to, Kind kind, std::span<const std::byte> bytes) = 0;
  /// `bytes` must be as long as the letter.
  virtual void receive(int from, int to, Kind kind, std::span<std::byte> bytes) = 0;
  /// Ends every wait in this process, now and later, with MessageQueueClosed.
  virtual void close() = 0;
};

/// Among the threads of this process.
std::unique_ptr<MessageQueue> make_local_message_queue();

}  // namespace passl
