#pragma once

#include "core/distributed/message_queue.h"
#include "train/parallel/server/plan.h"

namespace passl {

/// One trainer's end of a parameter server. Use it from one thread at a time.
class ParameterClient {
 public:
  /// Flat buffers of ServerPlan::model_bytes, for the first so many parts of the state.
  using State = std::span<const std::span<std::byte>>;

  struct Receipt : ServerReply {
    std::vector<Applied> updates;
  };

  /// `post` must outlive it, and so must `process group`, which is told of its waits if there is
  /// one.
  ParameterClient(ServerPlan plan, int client, MessageQueue& message_queue,
                  ProcessGroup* process_group = nullptr);

  const ServerPlan& plan() const { return plan_; }
  int number() const { return client_; }

  /// Gives the servers their state, after `clock` updates.
  void assign(State state, int64_t clock);
  Receipt pull(State state);
  /// Waits for the update, and pulls `state` before any other can come.
  Receipt push(std::span<const std::byte> gradient, State state, double loss = 0,
               bool is_finite = true);
  /// Has the servers make no more updates, and pulls.
  Receipt finish(State state);

  /// For a client that got its weights another way.
  void set_clock(int64_t clock) { clock_ = clock; }

 private:
  /// The result is this rank's wait.
  std::shared_ptr<void> ask(ServerRequest request);
  void send(int server, std::span<const std::byte> flat);
  Receipt hear(State state);

  ServerPlan plan_;
  int client_;
  MessageQueue& message_queue_;
  ProcessGroup* process_group_;
  std::vector<std::vector<ServerPlan::Block>> blocks_;  // by server
  std::vector<std::vector<std::byte>> parcels_;         // likewise
  int64_t clock_ = 0;                                   // of the weights pulled last
};

}  // namespace passl
