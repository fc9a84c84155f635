#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/distributed/communicator.h"
#include "jobs/training/layout/grid.h"
#include "train/settings.h"

/// Maps a recipe's `parallel` section onto the ranks that were started.
namespace passl {

class ServerDeployment;

/// Gives this rank its role, and owns its device and its links to the other ranks. The role is a
/// place in a RankGrid, a parameter server, or one of a server's trainers. If
/// the ranks cannot fill the recipe's layout, it warns and takes the nearest one that they can,
/// since the result is the same.
class Deployment {
 public:
  enum Purpose : uint8_t {
    training,
    planning,    // starts no server, and lets a single process plan every stage of a pipeline
    evaluation,  // ignores the `parallel` section, so that every rank holds the whole model
  };

  /// All ranks of `world` must construct one together.
  Deployment(const Recipe& recipe, ProcessGroup& world, Purpose purpose);
  Deployment(const Deployment&) = delete;
  Deployment& operator=(const Deployment&) = delete;
  ~Deployment();

  /// False on a rank that only runs a server. Such a rank has no back end and no parallel config.
  bool trains() const { return backend_ != nullptr; }
  Backend& backend() const { return *backend_; }
  /// Returns the ranks that take each step together with this one.
  ProcessGroup& process_group() const { return *process_group_; }
  /// Returns this rank's config. A process that plans a whole pipeline has one for each stage.
  const std::vector<ParallelConfig>& parallel_configs() const { return configs_; }

  bool has_servers() const { return servers_ != nullptr; }
  /// Describes the servers for people. There must be some.
  std::string describe_servers() const;
  /// Returns this rank's number among the trainers of an asynchronous server, and otherwise 0.
  int async_trainer() const { return async_trainer_; }

 private:
  void deploy_grid(const Recipe& recipe, ProcessGroup& world, const RankGrid& grid);
  void deploy_with_servers(const Recipe& recipe, ProcessGroup& world, Purpose purpose);
  /// These two take ownership of their argument, and return it for use.
  ProcessGroup& keep(std::unique_ptr<ProcessGroup> subgroup);
  Communicator* keep(std::unique_ptr<Communicator> communicator);

  // Each member may refer to those above it, and is destroyed before them.
  std::vector<std::unique_ptr<ProcessGroup>> subgroups_;
  ProcessGroup* process_group_;
  std::unique_ptr<Backend> backend_;
  std::vector<std::unique_ptr<Communicator>> communicators_;
  std::unique_ptr<ServerDeployment> servers_;
  std::optional<PlannedGrid> planned_;
  std::vector<ParallelConfig> configs_;
  int async_trainer_ = 0;
};

}  // namespace passl
