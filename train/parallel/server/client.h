// A trainer's end of the connection to the parameter servers.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/distributed/message_queue.h"
#include "train/parallel/server/messages.h"
#include "train/parallel/server/plan.h"

namespace passl {

struct ServerResponse : ServerReply {
  /// The updates that this client had not been told of, oldest first.
  std::vector<AppliedUpdate> updates{};
};

/// Every call blocks until the servers have answered. Use a client from one thread at a time.
class ParameterClient {
 public:
  /// Buffers for the leading parts of the state (see ServerPlan::state_parts), each of
  /// ServerPlan::model_bytes. One buffer means the weights alone, and none means no state.
  using State = std::span<const std::span<std::byte>>;

  /// `client` is this client's endpoint. If `process_group` is given, its watchdog is told whenever
  /// the client waits. It and `message_queue` must outlive the client.
  ParameterClient(ServerPlan plan, int client, MessageQueue& message_queue,
                  ProcessGroup* process_group = nullptr);

  const ServerPlan& plan() const { return plan_; }
  int number() const { return client_; }

  /// Gives the servers their state, as it is after `clock` updates. They serve nothing before this.
  void assign(State state, int64_t clock);
  /// Fills `state` from the servers.
  ServerResponse pull(State state);
  /// Sends a gradient, waits for its update, and fills `state` before any other update can happen.
  /// If `is_finite` is false, the update is skipped.
  ServerResponse push(std::span<const std::byte> gradient, State state, double loss = 0,
                      bool is_finite = true);
  /// Tells the servers to make no more updates, and fills `state`.
  ServerResponse finish(State state);

  /// Says how many updates lie behind weights that this client did not get from the servers.
  void set_clock(int64_t clock) { clock_ = clock; }

 private:
  /// The watchdog regards this rank as waiting for as long as the result lives.
  std::shared_ptr<void> send_request(ServerRequest request);
  void send_chunks(int server, std::span<const std::byte> flat);
  ServerResponse receive_response(State state);

  ServerPlan plan_;
  int client_;
  MessageQueue& message_queue_;
  ProcessGroup* process_group_;
  std::vector<std::vector<ServerPlan::Chunk>> chunks_;  // indexed by server
  std::vector<std::vector<std::byte>> buffers_;         // each laid out like one server's shard
  int64_t clock_ = 0;  // the number of updates behind the weights that this client has
};

}  // namespace passl
