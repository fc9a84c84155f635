#include "recipe/parallelism.h"

#include <algorithm>

#include "core/support/error.h"
#include "core/support/text.h"

namespace passl {
namespace {

constexpr Range kRanks{1, 1 << 16};

std::vector<int> read_cuts(Options& parallel, const std::vector<std::string>& blocks, int stages) {
  std::vector<int> cuts;
  for (const std::string& name :
       parallel.words("pipeline_cuts", {}, {blocks.begin() + 1, blocks.end()})) {
    const auto block = static_cast<int>(std::ranges::find(blocks, name) - blocks.begin());
    if (!cuts.empty() && block <= cuts.back())
      parallel.refuse("pipeline_cuts", "the blocks must be in the network's order, each once");
    cuts.push_back(block);
  }
  if (!cuts.empty() && std::ssize(cuts) != stages - 1) {
    parallel.refuse("pipeline_cuts",
                    fmt::format("{} stages need {}: the first block of each stage after the first",
                                stages, stages - 1));
  }
  return cuts;
}

void read_pipeline(Options& parallel, const Backbone& backbone, Parallelism& result) {
  const std::vector<std::string>& blocks = backbone.block_names();
  const int64_t stages = parallel.integer("pipeline_stages", kRanks, {1});
  if (stages > std::ssize(blocks)) {
    parallel.refuse("pipeline_stages",
                    fmt::format("{} has only a stem and {} blocks. Use {} at most", backbone.name(),
                                blocks.size() - 1, blocks.size()));
  }
  result.stages = static_cast<int>(stages);
  if (stages == 1) {
    for (const char* key : {"pipeline_cuts", "pipeline_schedule", "pipeline_replicas"})
      parallel.unused(key, "parallel.pipeline_stages is 1");
    return;
  }
  result.cuts = read_cuts(parallel, blocks, result.stages);
  result.schedule =
      parallel.pick("pipeline_schedule", {"one_forward_one_backward", "all_forward_then_backward"},
                    result.schedule);
  result.replicas =
      static_cast<int>(parallel.optional_integer("pipeline_replicas", kRanks).value_or(0));
}

void read_servers(Options& parallel, const std::string& method, Parallelism& result) {
  if (result.stages > 1)
    parallel.refuse(
        "pipeline_stages",
        "a parameter server's trainers hold the whole model. Pass -o parallel.pipeline_stages=1");
  if (result.tensor_ranks > 1)
    parallel.refuse(
        "tensor_ranks",
        "a parameter server's trainers hold the whole model. Pass -o parallel.tensor_ranks=1");
  result.servers = static_cast<int>(parallel.integer("servers", {1, 256}, {1}));
  result.servers_have_ranks = parallel.flag("server_ranks", {false});
  result.is_asynchronous = parallel.flag("asynchronous", {false});
  if (!result.is_asynchronous) {
    for (const char* key : {"max_staleness", "damp_staleness"})
      parallel.unused(key, "the server is synchronous");
    return;
  }
  result.max_staleness = parallel.optional_integer("max_staleness", kNonNegative);
  result.damps_staleness = parallel.flag("damp_staleness", {true});

  // In an asynchronous run, each trainer has its own teacher and queue. That matters little to
  // these methods, whose targets are fixed, or come from a slow teacher and are contrasted with a
  // queue. The others avoid collapse only if all trainers share the newest weights and statistics.
  const std::vector<std::string> served{"moco_v1", "moco_v2", "densecl", "supervised", "distill"};
  if (std::ranges::count(served, method) == 0) {
    parallel.refuse("asynchronous", fmt::format("{} cannot be trusted with stale gradients and a "
                                                "state for each trainer. Use false, or one of: {}",
                                                method, join(served)));
  }
}

}  // namespace

Parallelism read_parallelism(Options& parallel, const Backbone& backbone,
                             const std::string& method) {
  Parallelism result;
  const bool is_served =
      parallel.choice("strategy", {"allreduce", "parameter_server"}, {"allreduce"}) != "allreduce";
  result.tensor_ranks = static_cast<int>(parallel.integer("tensor_ranks", {1, 256}, {1}));
  read_pipeline(parallel, backbone, result);
  if (is_served) {
    read_servers(parallel, method, result);
  } else {
    for (const char* key :
         {"servers", "server_ranks", "asynchronous", "max_staleness", "damp_staleness"})
      parallel.unused(key, "parallel.strategy is allreduce");
  }
  return result;
}

}  // namespace passl
