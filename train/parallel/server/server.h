#pragma once

#include <cmath>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "core/distributed/message_queue.h"
#include "core/runtime/backend.h"
#include "train/parallel/server/plan.h"

namespace passl {

class Shard;

/// Those of a parameter server's shards that live in this process, each on a thread of its own. Its
/// functions may be called from any thread.
class ParameterServer {
 public:
  /// `servers` numbers them. `backend` must compute in the host's memory; it and `post` must
  /// outlive this. `on_failure` hears of a shard's end first, on that shard's thread.
  ParameterServer(ServerPlan plan, const std::vector<int>& servers, Backend& backend,
                  MessageQueue& message_queue,
                  std::function<void(const std::string&)> on_failure = {});
  ParameterServer(const ParameterServer&) = delete;
  ParameterServer& operator=(const ParameterServer&) = delete;
  ~ParameterServer();

  const ServerPlan& plan() const { return plan_; }

  /// Returns at once. It does nothing the second time, or after `stop`.
  void start();
  /// Until `stop`, or for that many seconds; returns whether it has stopped. Rethrows what a shard
  /// has failed with.
  bool wait(double seconds = INFINITY);
  /// For good. Every client that is waiting in this process, or calls later, gets
  /// MessageQueueClosed.
  void stop();

 private:
  void serve(int server, Shard& shard);

  ServerPlan plan_;
  MessageQueue& message_queue_;
  std::function<void(const std::string&)> on_failure_;
  std::vector<std::pair<int, std::unique_ptr<Shard>>> shards_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_stopped_ = false;
  std::exception_ptr failure_;
  std::vector<std::jthread> threads_;  // last, so that they end before the rest is destroyed
};

}  // namespace passl
