#pragma once

#include "core/distributed/message_queue.h"
#include "core/runtime/program.h"
#include "train/parallel/server/plan.h"

namespace passl {

/// One server's blocks of the weights and of the optimiser's state, and the update of them.
class Shard {
 public:
  /// `backend` must compute in the host's memory. All arguments must outlive the shard.
  Shard(const ServerPlan& plan, int server, Backend& backend, MessageQueue& message_queue);

  /// 0 is the weights, and then come ServerPlan::state_parts.
  std::span<std::byte> part(size_t index) const;
  /// Takes the gradient of a client, or adds it to those that came first.
  void take_gradient(int client, bool is_first);
  /// Takes optimiser step `index`, together with the other servers. Fills in `applied`.
  void update(int64_t index, bool is_finite, Applied& applied);

 private:
  void trace_update(const OptimizerSlice& slice, const std::vector<Variable>& unit_rows);
  const Variable& scalar(const std::string& name);
  std::span<std::byte> memory(const Variable& variable) const;

  const ServerPlan& plan_;
  int server_;
  MessageQueue& message_queue_;
  Trace trace_;
  std::vector<Variable> parts_;
  Variable gradient_;
  Variable arrival_;
  std::vector<std::pair<const Variable*, Schedule>> scheduled_;
  ProcessGroup single_process_;
  std::unique_ptr<Communicator> peers_;
  Graph adding_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Program> add_;
  std::unique_ptr<Program> update_;
};

}  // namespace passl
