// The parameter servers of one process, and the threads that they run on.
#pragma once

#include <cmath>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "core/distributed/message_queue.h"
#include "core/runtime/backend.h"
#include "train/parallel/server/plan.h"

namespace passl {

class ServerShard;

/// Runs some of a plan's servers, each on a thread of its own. Any thread may call its functions.
class ParameterServer {
 public:
  /// `servers` lists the numbers of those that run here. `backend` must compute in the host's
  /// memory; it and `message_queue` must outlive this object. If a server fails, `on_failure` is
  /// called on its thread before anything is stopped.
  ParameterServer(ServerPlan plan, const std::vector<int>& servers, Backend& backend,
                  MessageQueue& message_queue,
                  std::function<void(const std::string&)> on_failure = {});
  ParameterServer(const ParameterServer&) = delete;
  ParameterServer& operator=(const ParameterServer&) = delete;
  ~ParameterServer();

  const ServerPlan& plan() const { return plan_; }

  /// Starts the threads and returns at once. It does nothing the second time, or after `stop`.
  void start();
  /// Waits until `stop` or for `seconds`, and returns whether the servers have stopped. If one has
  /// failed, this rethrows its exception.
  bool wait(double seconds = INFINITY);
  /// Stops the servers for good. Every client in this process that is waiting, or that calls later,
  /// gets MessageQueueClosed.
  void stop();

 private:
  void serve(int server, ServerShard& shard);

  ServerPlan plan_;
  MessageQueue& message_queue_;
  std::function<void(const std::string&)> on_failure_;
  std::vector<std::pair<int, std::unique_ptr<ServerShard>>> shards_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_stopped_ = false;
  std::exception_ptr failure_;
  std::vector<std::jthread> threads_;  // last, so that they are joined before the rest is destroyed
};

}  // namespace passl
