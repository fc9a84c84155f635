#include "jobs/training/layout/grid.h"

#include "core/operations/collective.h"
#include "train/parallel/outline.h"

namespace passl {
namespace {

/// Claims a rank in a process group whose other ranks do not exist.
class PlaceholderCommunicator final : public ProcessGroup, public Communicator {
 public:
  PlaceholderCommunicator(int rank, int size) : Communicator(static_cast<ProcessGroup&>(*this)) {
    place_ = {.rank = rank, .size = size};
  }

  void start(const op::Collective& /*op*/, DType /*dtype*/, const std::byte* /*in*/,
             std::byte* /*out*/) override {
    finish();
  }
  void finish() override { throw std::logic_error("a plan cannot be run"); }
};

}  // namespace

ParallelConfig unconnected_config(const Recipe& recipe, int stages) {
  const Parallelism& requested = recipe.layout.parallel;
  ParallelConfig config{.shards_optimizer = recipe.layout.shards_optimizer};
  if (stages == 1) return config;
  config.stages.cuts = std::ssize(requested.cuts) == stages - 1
                           ? requested.cuts
                           : balanced_cuts(recipe.training, stages);
  config.stages.schedule = requested.schedule;
  return config;
}

PlannedGrid::PlannedGrid(const ParallelConfig& unconnected, const RankGrid& grid) {
  const auto placeholder = [&](int rank, int size) -> Communicator* {
    if (size == 1) return nullptr;
    return communicators_.emplace_back(std::make_unique<PlaceholderCommunicator>(rank, size)).get();
  };
  ParallelConfig config = unconnected;
  config.communicator = placeholder(0, grid.replicas);
  config.tensor_ranks = placeholder(0, grid.tensor_ranks);
  for (int stage = 0; stage < grid.stages; ++stage) {
    config.stages.communicator = placeholder(stage, grid.stages);
    configs_.push_back(config);
  }
}

}  // namespace passl
