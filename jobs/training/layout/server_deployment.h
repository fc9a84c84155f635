#pragma once

#include <memory>
#include <string>

#include "core/distributed/message_queue.h"
#include "core/distributed/process_group.h"
#include "recipe/recipe.h"
#include "train/parallel/server/client.h"
#include "train/parallel/server/server.h"

/// Places a run's parameter servers on its ranks.
namespace passl {

/// Owns the servers that run in this process, and this rank's connection to all of them. The
/// trainers are the first ranks. The servers either take the last ranks, or are dealt out in turn
/// to the trainers' processes, where they run as threads.
class ServerDeployment {
 public:
  /// All ranks of `world` must construct one together. `world` must outlive it.
  ServerDeployment(const Recipe& recipe, ProcessGroup& world);

  bool is_trainer() const { return world_.rank() < plan_.clients; }
  /// Returns a line such as "2 for 4 trainers, on the last ranks, synchronous".
  std::string description() const;

  /// Starts the threads of this process's servers, if it has any.
  void start() { local_servers_->start(); }
  /// Connects this rank, which must be a trainer, to the servers. This object owns the client.
  ParameterClient& open_client();

 private:
  bool servers_have_ranks() const { return plan_.clients < world_.size(); }
  int rank_of_server(int server) const;
  std::unique_ptr<MessageQueue> open_message_queue() const;

  // Each member may refer to those above it, and is destroyed before them.
  ProcessGroup& world_;
  ServerPlan plan_;
  std::unique_ptr<MessageQueue> message_queue_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<ParameterServer> local_servers_;
  std::unique_ptr<ParameterClient> client_;
};

}  // namespace passl
