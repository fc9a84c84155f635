#include "jobs/training/layout/server_deployment.h"

#include <numeric>

#include <fmt/core.h>

#include "backends/ranks.h"
#include "core/support/text.h"
#include "jobs/launch/device.h"
#include "jobs/output/console.h"
#include "train/parallel/outline.h"

namespace passl {
namespace {

ServerPlan plan_servers(const Recipe& recipe, int ranks) {
  const Parallelism& requested = recipe.layout.parallel;
  const bool have_ranks = requested.servers_have_ranks && ranks > requested.servers;
  if (requested.servers_have_ranks && !have_ranks) {
    console::warn(fmt::format(
        "parallel.server_ranks leaves no rank to train, so the servers run within the trainers' "
        "processes. For ranks of their own, pass --nproc {} or more.",
        requested.servers + 1));
  }
  ServerPlan plan = server_plan_for(recipe.training);
  plan.servers = requested.servers;
  plan.clients = ranks - (have_ranks ? requested.servers : 0);
  plan.is_asynchronous = requested.is_asynchronous;
  // Each asynchronous trainer follows the servers' clock, so it must hear of every update.
  plan.broadcasts_updates = requested.is_asynchronous;
  plan.max_staleness = requested.max_staleness.value_or(4 * plan.clients);
  if (requested.damps_staleness && plan.clients > 1) plan.damp_staleness();
  plan.end_step = recipe.end_step;
  return plan;
}

}  // namespace

ServerDeployment::ServerDeployment(const Recipe& recipe, ProcessGroup& world)
    : world_(world),
      plan_(plan_servers(recipe, world.size())),
      message_queue_(open_message_queue()),
      backend_(make_server_backend(plan_.dtype)) {
  std::vector<int> own;
  for (int server = 0; server < plan_.servers; ++server) {
    if (rank_of_server(server) == world.rank()) own.push_back(server);
  }
  const auto abandon = [&world](const std::string& reason) {
    world.abandon("the parameter server has failed: " + reason);
  };
  world.run_and_share_errors("the start of the servers", [&] {
    local_servers_ =
        std::make_unique<ParameterServer>(plan_, own, *backend_, *message_queue_, abandon);
  });
}

int ServerDeployment::rank_of_server(int server) const {
  return servers_have_ranks() ? plan_.clients + server : server % plan_.clients;
}

// The queue needs the rank of each endpoint. The clients come first, each on the rank of its own
// number, then the owner, which is on rank 0, and then the servers.
std::unique_ptr<MessageQueue> ServerDeployment::open_message_queue() const {
  if (world_.size() == 1) return make_local_message_queue();
  std::vector<int> ranks(plan_.endpoint_of(0));
  std::iota(ranks.begin(), ranks.begin() + plan_.clients, 0);
  for (int server = 0; server < plan_.servers; ++server) ranks.push_back(rank_of_server(server));
  return make_mpi_message_queue(world_, ranks);
}

ParameterClient& ServerDeployment::open_client() {
  client_ = std::make_unique<ParameterClient>(plan_, world_.rank(), *message_queue_, &world_);
  return *client_;
}

std::string ServerDeployment::description() const {
  return fmt::format("{} for {}, {}, {}", plan_.servers, counted(plan_.clients, "trainer"),
                     servers_have_ranks() ? "on the last ranks" : "within the trainers' processes",
                     plan_.is_asynchronous
                         ? fmt::format("asynchronous up to a staleness of {}", plan_.max_staleness)
                         : "synchronous");
}

}  // namespace passl
