#include "jobs/training/setup/deployment.h"

#include <numeric>

#include "backends/ranks.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "jobs/launch/device.h"
#include "jobs/output/console.h"

namespace passl {
namespace {

/// A place among ranks that are not there, which is enough to plan for.
class Imagined final : public ProcessGroup, public Communicator {
 public:
  Imagined(int rank, int size) : Communicator(static_cast<ProcessGroup&>(*this)) {
    place_ = {rank, size};
  }

  void start(const op::Collective& /*op*/, DType /*dtype*/, const std::byte* /*in*/,
             std::byte* /*out*/) override {
    finish();
  }
  void finish() override { throw std::logic_error("a plan cannot be run"); }
};

int stages_that_fit(const Parallelism& wish, int ranks) {
  int stages = wish.stages;
  while (ranks % stages != 0) --stages;
  const int wanted = wish.stages * std::max(1, wish.replicas);
  if (stages != wish.stages || (wish.replicas > 0 && ranks != wanted)) {
    console::warn(fmt::format(
        "the recipe's pipeline is for {} ranks, and there {} {}, so it runs as {} by {}. "
        "The result is the same. For the layout as given, pass --nproc {}.",
        wanted, ranks == 1 ? "is" : "are", ranks, counted(stages, "stage"),
        counted(ranks / stages, "replica"), wanted));
  }
  return stages;
}

Stages stages_of(const Recipe& recipe, int count) {
  const Parallelism& wish = recipe.parallel;
  return {nullptr,
          std::ssize(wish.cuts) == count - 1 ? wish.cuts : balanced_cuts(recipe.training, count),
          wish.schedule};
}

std::string describe(const ServerPlan& plan, bool have_ranks) {
  return fmt::format("{} for {}, {}, {}", plan.servers, counted(plan.clients, "trainer"),
                     have_ranks ? "on the last ranks" : "within the trainers' processes",
                     plan.is_asynchronous
                         ? fmt::format("asynchronous up to a staleness of {}", plan.max_staleness)
                         : "synchronous");
}

}  // namespace

Deployment::Deployment(const Recipe& recipe, ProcessGroup& world, Purpose purpose)
    : process_group_(&world) {
  const Parallelism wish = purpose == evaluation ? Parallelism{} : recipe.parallel;
  if (wish.servers > 0) {
    lay_servers(recipe, world, purpose);
    return;
  }
  backend_ = open_backend(recipe.device, world);
  if (purpose == planning && world.size() == 1 && wish.stages > 1) {
    imagine_pipeline(recipe);
  } else if (const int stages = stages_that_fit(wish, world.size()); stages > 1) {
    lay_pipeline(recipe, world, stages);
  } else {
    divisions_.push_back(
        {0, keep(connect(recipe.device, world, *backend_)), recipe.shards_optimizer});
  }
}

// A pipeline's stages are neighbouring ranks, and so most likely on one node.
void Deployment::lay_pipeline(const Recipe& recipe, ProcessGroup& world, int stages) {
  const auto link = [&](int group) {
    return keep(connect(recipe.device, keep(world.split(group)), *backend_));
  };
  ParallelConfig parallel_config{0, link(world.rank() % stages), recipe.shards_optimizer,
                                 stages_of(recipe, stages)};
  parallel_config.stages.communicator = link(world.rank() / stages);
  divisions_.push_back(parallel_config);
}

void Deployment::imagine_pipeline(const Recipe& recipe) {
  const auto place = [&](int rank, int size) {
    return keep(std::unique_ptr<Communicator>(std::make_unique<Imagined>(rank, size)));
  };
  const Parallelism& wish = recipe.parallel;
  ParallelConfig parallel_config{0, place(0, std::max(1, wish.replicas)), recipe.shards_optimizer,
                                 stages_of(recipe, wish.stages)};
  for (int stage = 0; stage < wish.stages; ++stage) {
    parallel_config.stages.communicator = place(stage, wish.stages);
    divisions_.push_back(parallel_config);
  }
}

void Deployment::lay_servers(const Recipe& recipe, ProcessGroup& world, Purpose purpose) {
  const Parallelism& wish = recipe.parallel;
  const bool have_ranks = wish.servers_have_ranks && world.size() > wish.servers;
  if (wish.servers_have_ranks && !have_ranks) {
    console::warn(fmt::format(
        "parallel.server_ranks leaves no rank to train, so the servers run within the trainers' "
        "processes. For ranks of their own, pass --nproc {} or more.",
        wish.servers + 1));
  }
  ServerPlan plan = server_plan_for(recipe.training);
  plan.servers = wish.servers;
  plan.clients = world.size() - (have_ranks ? wish.servers : 0);
  plan.is_asynchronous = plan.tells_all = wish.is_asynchronous;
  plan.max_staleness = wish.max_staleness.value_or(4 * plan.clients);
  if (wish.damps_staleness && plan.clients > 1) plan.damp_staleness();
  plan.end_step = recipe.end_step;
  description_ = describe(plan, have_ranks);

  std::vector<int> ranks(plan.party_of(0));  // of each party
  std::iota(ranks.begin(), ranks.begin() + plan.clients, 0);
  std::vector<int> own;
  for (int server = 0; server < plan.servers; ++server) {
    ranks.push_back(have_ranks ? plan.clients + server : server % plan.clients);
    if (ranks.back() == world.rank()) own.push_back(server);
  }
  message_queue_ = world.size() > 1 ? make_mpi_post(world, ranks) : make_local_message_queue();
  const bool is_trainer = world.rank() < plan.clients;
  process_group_ = &keep(world.split(is_trainer ? 0 : 1));
  ProcessGroup& trainers = *process_group_;
  if (plan.is_asynchronous) process_group_ = &keep(world.split(world.rank()));

  server_backend_ = make_server_backend(plan.dtype);
  const auto abandon = [&world](const std::string& reason) {
    world.abandon("the parameter server has failed: " + reason);
  };
  world.run_and_share_errors("the start of the servers", [&] {
    server_ =
        std::make_unique<ParameterServer>(plan, own, *server_backend_, *message_queue_, abandon);
  });
  if (purpose == training) server_->start();
  world.run_and_share_errors("the opening of the devices", [&] {
    if (!is_trainer) return;
    backend_ = open_backend(recipe.device, trainers);
    free_trainer_ = plan.is_asynchronous ? world.rank() : 0;
    client_ = std::make_unique<ParameterClient>(plan, world.rank(), *message_queue_, &world);
    divisions_.push_back({.communicator = keep(connect(recipe.device, *process_group_, *backend_)),
                          .server = client_.get()});
  });
}

}  // namespace passl
