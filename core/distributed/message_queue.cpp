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
    Letter letter{from, to, kind, {bytes.begin(), bytes.end()}};
    const std::lock_guard lock(mutex_);
    if (is_closed_) throw MessageQueueClosed();
    letters_.push_back(std::move(letter));
    changed_.notify_all();
  }

  void receive(int from, int to, Kind kind, std::span<std::byte> bytes) override {
    const auto is_wanted = [=](const Letter& letter) {
      return letter.to == to && letter.kind == kind && (from == kAnyone || letter.from == from);
    };
    for (;; Interruption::check()) {
      std::unique_lock lock(mutex_);
      const auto found = std::ranges::find_if(letters_, is_wanted);
      if (found == letters_.end()) {
        if (is_closed_) throw MessageQueueClosed();
        changed_.wait_for(lock, std::chrono::milliseconds(100));
        continue;
      }
      const Letter letter = std::move(*found);
      letters_.erase(found);
      lock.unlock();
      require(letter.bytes.size() == bytes.size(), "a letter has another length than expected");
      std::ranges::copy(letter.bytes, bytes.begin());
      return;
    }
  }

  void close() override {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    changed_.notify_all();
  }

 private:
  struct Letter {
    int from;
    int to;
    Kind kind;
    std::vector<std::byte> bytes;
  };

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Letter> letters_;
  bool is_closed_ = false;
};

}  // namespace

std::unique_ptr<MessageQueue> make_local_message_queue() {
  return std::make_unique<LocalMessageQueue>();
}

}  // namespace passl
