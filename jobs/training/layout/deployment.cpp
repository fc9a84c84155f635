#include "jobs/training/layout/deployment.h"

#include <algorithm>

#include "core/operations/collective.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "jobs/launch/device.h"
#include "jobs/output/console.h"
#include "jobs/training/layout/server_deployment.h"
#include "train/parallel/outline.h"

namespace passl {
namespace {

/// Claims a rank in a process group whose other ranks do not exist. That is enough to plan a step,
/// but not to run one.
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

/// Returns the most stages, up to the requested number, that divide the ranks evenly.
int stages_that_fit(const Parallelism& requested, int ranks) {
  int stages = requested.stages;
  while (ranks % stages != 0) --stages;
  const int wanted = requested.stages * std::max(1, requested.replicas);
  if (stages != requested.stages || (requested.replicas > 0 && ranks != wanted)) {
    console::warn(fmt::format(
        "the recipe's pipeline is for {} ranks, and there {} {}, so it runs as {} by {}. "
        "The result is the same. For the layout as given, pass --nproc {}.",
        wanted, ranks == 1 ? "is" : "are", ranks, counted(stages, "stage"),
        counted(ranks / stages, "replica"), wanted));
  }
  return stages;
}

/// Returns a pipeline's config without its communicators. The recipe's own cuts are used only if
/// they give that many stages.
ParallelConfig pipeline_config(const Recipe& recipe, int stages) {
  const Parallelism& requested = recipe.layout.parallel;
  ParallelConfig config{.shards_optimizer = recipe.layout.shards_optimizer};
  config.stages.cuts = std::ssize(requested.cuts) == stages - 1
                           ? requested.cuts
                           : balanced_cuts(recipe.training, stages);
  config.stages.schedule = requested.schedule;
  return config;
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
  if (purpose == planning && world.size() == 1 && requested.stages > 1) {
    plan_pipeline_alone(recipe);
  } else if (const int stages = stages_that_fit(requested, world.size()); stages > 1) {
    deploy_pipeline(recipe, world, stages);
  } else {
    configs_.push_back({.communicator = keep(connect(recipe.device, world, *backend_)),
                        .shards_optimizer = recipe.layout.shards_optimizer});
  }
}

Deployment::~Deployment() = default;

std::string Deployment::describe_servers() const { return servers_->description(); }

// Rank r is stage r % stages of pipeline r / stages. The stages of one pipeline are thus
// neighbouring ranks, and most likely on one node.
void Deployment::deploy_pipeline(const Recipe& recipe, ProcessGroup& world, int stages) {
  const auto connect_group = [&](int group) {
    return keep(connect(recipe.device, keep(world.split(group)), *backend_));
  };
  ParallelConfig config = pipeline_config(recipe, stages);
  config.communicator = connect_group(world.rank() % stages);
  config.stages.communicator = connect_group(world.rank() / stages);
  configs_.push_back(config);
}

void Deployment::plan_pipeline_alone(const Recipe& recipe) {
  const auto placeholder = [&](int rank, int size) {
    return keep(
        std::unique_ptr<Communicator>(std::make_unique<PlaceholderCommunicator>(rank, size)));
  };
  const Parallelism& requested = recipe.layout.parallel;
  ParallelConfig config = pipeline_config(recipe, requested.stages);
  config.communicator = placeholder(0, std::max(1, requested.replicas));
  for (int stage = 0; stage < requested.stages; ++stage) {
    config.stages.communicator = placeholder(stage, requested.stages);
    configs_.push_back(config);
  }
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
