// The numerical half of one parameter server. server.cpp decides which requests it serves, and
// when.
#pragma once

#include "core/distributed/message_queue.h"
#include "core/runtime/program.h"
#include "train/optimizer/update.h"
#include "train/parallel/server/messages.h"
#include "train/parallel/server/plan.h"

namespace passl {

/// One server's chunks of the weights and of the optimiser's state, and the program that updates
/// them.
class ServerShard {
 public:
  /// `backend` must compute in the host's memory. All arguments must outlive the shard.
  ServerShard(const ServerPlan& plan, int server, Backend& backend, MessageQueue& message_queue);

  /// Returns the memory of one part of the state (see ServerPlan::state_parts).
  std::span<std::byte> part(size_t index) const;
  /// Receives a client's gradient in the place of the current one.
  void receive_gradient(int client);
  /// Receives a client's gradient and adds it to the current one. The plan must be synchronous.
  void add_gradient(int client);
  /// Takes optimiser step `index`, together with the other servers. It reads the staleness from
  /// `applied`, and writes the rate, the gradient's norm and the commit flag to it.
  void update(int64_t index, bool is_finite, AppliedUpdate& applied);

 private:
  /// The program that adds a further client's gradient to the current one.
  struct GradientSum {
    Variable incoming;
    Graph graph;
    std::unique_ptr<Program> program;
  };

  std::vector<Variable> declare_chunks();
  void trace_update(const OptimizerSlice& slice, const std::vector<Variable>& unit_rows);
  const Variable& scalar(const std::string& name);
  std::span<std::byte> memory(const Variable& variable) const;

  const ServerPlan& plan_;
  int server_;
  MessageQueue& message_queue_;
  Trace trace_;
  std::vector<Variable> parts_;
  Variable gradient_;
  std::vector<std::pair<const Variable*, Schedule>> schedules_;
  ProcessGroup single_process_;  // a Communicator needs one, though the servers are not its ranks
  std::unique_ptr<Communicator> peers_;
  std::unique_ptr<Store> store_;
  GradientSum sum_;
  std::unique_ptr<Program> update_;
};

}  // namespace passl
