#include "core/distributed/message_queue.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>

#include "core/support/error.h"
#include "core/support/interruption.h"

namespace passl {
namespace {

class LocalMessageQueue final : public MessageQueue {
 public:
  void send(int from, int to, Kind kind, std::span<const std::byte> bytes) override {
    Message message{from, to, kind, {bytes.begin(), bytes.end()}};
    const std::lock_guard lock(mutex_);
    if (is_closed_) throw MessageQueueClosed();
    messages_.push_back(std::move(message));
    changed_.notify_all();
  }

  void receive(int from, int to, Kind kind, std::span<std::byte> bytes) override {
    const auto is_wanted = [=](const Message& message) {
      return message.to == to && message.kind == kind &&
             (from == kAnyEndpoint || message.from == from);
    };
    for (;; Interruption::check()) {
      std::unique_lock lock(mutex_);
      const auto found = std::ranges::find_if(messages_, is_wanted);
      if (found == messages_.end()) {
        if (is_closed_) throw MessageQueueClosed();
        changed_.wait_for(lock, std::chrono::milliseconds(100));
        continue;
      }
      const Message message = std::move(*found);
      messages_.erase(found);
      lock.unlock();
      require(message.bytes.size() == bytes.size(), "a message has another length than expected");
      std::ranges::copy(message.bytes, bytes.begin());
      return;
    }
  }

  void close() override {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    changed_.notify_all();
  }

 private:
  struct Message {
    int from;
    int to;
    Kind kind;
    std::vector<std::byte> bytes;
  };

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Message> messages_;
  bool is_closed_ = false;
};

}  // namespace

std::unique_ptr<MessageQueue> make_local_message_queue() {
  return std::make_unique<LocalMessageQueue>();
}

}  // namespace passl
