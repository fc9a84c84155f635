#pragma once

#include "recipe/recipe.h"
#include "train/parallel/server/server.h"

namespace passl {

/// What one rank does in a run, and its links to the others: as a replica, a pipeline stage, a
/// parameter server or one of its trainers. A layout that the ranks cannot fill gives way, with a
/// warning, to the nearest that they can, since the result is the same.
class Deployment {
 public:
  enum Purpose : uint8_t { training, planning, evaluation };

  /// All ranks must make one together.
  Deployment(const Recipe& recipe, ProcessGroup& world, Purpose purpose);

  /// If not, it only serves, and has none of the next three.
  bool trains() const { return backend_ != nullptr; }
  Backend& backend() const { return *backend_; }
  /// The ranks that take each step together with this one.
  ProcessGroup& process_group() const { return *process_group_; }
  /// This rank's; or where one process plans a whole pipeline, each stage's.
  const std::vector<ParallelConfig>& divisions() const { return divisions_; }

  /// Among an asynchronous server's trainers; otherwise 0.
  int free_trainer() const { return free_trainer_; }
  /// For people. Empty without servers.
  const std::string& servers() const { return description_; }

 private:
  void lay_pipeline(const Recipe& recipe, ProcessGroup& world, int stages);
  void imagine_pipeline(const Recipe& recipe);
  void lay_servers(const Recipe& recipe, ProcessGroup& world, Purpose purpose);
  ProcessGroup& keep(std::unique_ptr<ProcessGroup> process_group) {
    return *process_groups_.emplace_back(std::move(process_group));
  }
  Communicator* keep(std::unique_ptr<Communicator> link) {
    return links_.emplace_back(std::move(link)).get();
  }

  ProcessGroup* process_group_;
  std::vector<std::unique_ptr<ProcessGroup>> process_groups_;
  std::unique_ptr<Backend> backend_;
  std::vector<std::unique_ptr<Communicator>> links_;
  std::unique_ptr<MessageQueue> message_queue_;
  std::unique_ptr<Backend> server_backend_;
  std::unique_ptr<ParameterServer> server_;
  std::unique_ptr<ParameterClient> client_;
  std::vector<ParallelConfig> divisions_;
  int free_trainer_ = 0;
  std::string description_;
};

}  // namespace passl
