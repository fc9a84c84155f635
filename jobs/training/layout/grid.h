#pragma once

#include "recipe/recipe.h"

/// The three axes along which a run's ranks divide a step.
namespace passl {

/// Rank r is tensor rank r % tensor_ranks of stage r / tensor_ranks % stages. The ranks that
/// exchange most are thus neighbours, and most likely on one node.
struct RankGrid {
  int tensor_ranks = 1;
  int stages = 1;
  int replicas = 1;

  int ranks() const { return tensor_ranks * stages * replicas; }
};

/// Returns the config of a rank, without its communicators. The recipe's own cuts are used only if
/// they give that many stages.
ParallelConfig unconnected_config(const Recipe& recipe, int stages);

/// The configs of the first rank of each stage, in a grid whose ranks do not exist. They are enough
/// to plan a step, but not to run one.
class PlannedGrid {
 public:
  PlannedGrid(const ParallelConfig& unconnected, const RankGrid& grid);

  const std::vector<ParallelConfig>& configs() const { return configs_; }

 private:
  std::vector<std::unique_ptr<Communicator>> communicators_;
  std::vector<ParallelConfig> configs_;
};

}  // namespace passl
