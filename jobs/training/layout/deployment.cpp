#include "jobs/training/layout/deployment.h"

#include <algorithm>

#include "core/support/error.h"
#include "core/support/text.h"
#include "jobs/launch/device.h"
#include "jobs/output/console.h"
#include "jobs/training/layout/server_deployment.h"

namespace passl {
namespace {

RankGrid requested_grid(const Parallelism& requested) {
  return {requested.tensor_ranks, requested.stages, std::max(1, requested.replicas)};
}

/// Returns the most tensor ranks, and then stages, up to the requested numbers, that divide the
/// ranks evenly.
RankGrid grid_that_fits(const Parallelism& requested, int ranks) {
  const RankGrid wanted = requested_grid(requested);
  RankGrid grid = wanted;
  while (ranks % grid.tensor_ranks != 0) --grid.tensor_ranks;
  while (ranks / grid.tensor_ranks % grid.stages != 0) --grid.stages;
  grid.replicas = ranks / grid.tensor_ranks / grid.stages;
  if (grid.tensor_ranks != wanted.tensor_ranks || grid.stages != wanted.stages ||
      (requested.replicas > 0 && grid.replicas != wanted.replicas)) {
    console::warn(fmt::format(
        "the recipe's {} is for {} ranks, and there {} {}, so it runs as {}{} by {}. "
        "The result is the same. For the layout as given, pass --nproc {}.",
        wanted.stages > 1 ? "pipeline" : "layout", wanted.ranks(), ranks == 1 ? "is" : "are", ranks,
        wanted.tensor_ranks > 1 ? counted(grid.tensor_ranks, "tensor rank") + " by " : "",
        counted(grid.stages, "stage"), counted(grid.replicas, "replica"), wanted.ranks()));
  }
  return grid;
}

}  // namespace

Deployment::Deployment(const Recipe& recipe, ProcessGroup& world, Purpose purpose)
    : process_group_(&world) {
  const Parallelism requested = purpose == evaluation ? Parallelism{} : recipe.layout.parallel;
  if (requested.servers > 0) {
    deploy_with_servers(recipe, world, purpose);
    return;
  }
  backend_ = open_backend(recipe.device, world);
  if (purpose == planning && world.size() == 1 && requested_grid(requested).ranks() > 1) {
    planned_.emplace(unconnected_config(recipe, requested.stages), requested_grid(requested));
    configs_ = planned_->configs();
  } else {
    deploy_grid(recipe, world, grid_that_fits(requested, world.size()));
  }
}

Deployment::~Deployment() = default;

std::string Deployment::describe_servers() const { return servers_->description(); }

void Deployment::deploy_grid(const Recipe& recipe, ProcessGroup& world, const RankGrid& grid) {
  // Connects the `count` ranks, this one among them, whose numbers are `stride` apart.
  const auto connect_axis = [&](int count, int stride) -> Communicator* {
    if (count == 1) return nullptr;
    const int first = world.rank() - world.rank() / stride % count * stride;
    return keep(connect(recipe.device, count == world.size() ? world : keep(world.split(first)),
                        *backend_));
  };
  ParallelConfig config = unconnected_config(recipe, grid.stages);
  config.communicator = connect_axis(grid.replicas, grid.tensor_ranks * grid.stages);
  config.stages.communicator = connect_axis(grid.stages, grid.tensor_ranks);
  config.tensor_ranks = connect_axis(grid.tensor_ranks, 1);
  configs_.push_back(config);
}

void Deployment::deploy_with_servers(const Recipe& recipe, ProcessGroup& world, Purpose purpose) {
  servers_ = std::make_unique<ServerDeployment>(recipe, world);
  const bool is_trainer = servers_->is_trainer();
  const bool is_asynchronous = recipe.layout.parallel.is_asynchronous;
  ProcessGroup& trainers = keep(world.split(is_trainer ? 0 : 1));
  // An asynchronous trainer takes its steps alone, so it gets a process group of its own.
  process_group_ = is_asynchronous ? &keep(world.split(world.rank())) : &trainers;
  if (purpose == training) servers_->start();
  world.run_and_share_errors("the opening of the devices", [&] {
    if (!is_trainer) return;
    backend_ = open_backend(recipe.device, trainers);
    async_trainer_ = is_asynchronous ? world.rank() : 0;
    ParameterClient& client = servers_->open_client();
    configs_.push_back({.communicator = keep(connect(recipe.device, *process_group_, *backend_)),
                        .server = &client});
  });
}

ProcessGroup& Deployment::keep(std::unique_ptr<ProcessGroup> subgroup) {
  return *subgroups_.emplace_back(std::move(subgroup));
}

Communicator* Deployment::keep(std::unique_ptr<Communicator> communicator) {
  return communicators_.emplace_back(std::move(communicator)).get();
}

}  // namespace passl
