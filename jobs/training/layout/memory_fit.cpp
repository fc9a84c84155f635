#include "jobs/training/layout/memory_fit.h"

#include <algorithm>
#include <cstring>

#include "core/graph/groups.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "jobs/training/layout/size_search.h"
#include "jobs/training/layout/survey.h"

namespace passl {
namespace {

void check_partition(const Recipe& recipe, const BatchPartition& partition) {
  const Groups& batch = partition.batch;
  if (batch.images < partition.ranks || partition.smallest_part() == 0) {
    reject("batch_size {} in {} batch-norm groups leaves some of the {} ranks no image. Use fewer.",
           batch.images, batch.count, partition.ranks);
  }
  const int64_t given = recipe.layout.micro_batch_size;
  const int64_t smallest = partition.smallest_micro_batch();
  if (given > 0 && given < smallest) {
    reject(
        "micro_batch_size is {}, but a batch-norm group of {} images must be in memory at once, "
        "which is {} on one rank. Raise it to {}, or lower bn_group_size.",
        given, batch.size(0), smallest, smallest);
  }
}

/// The bytes that a step may use. Both numbers are the smallest over all ranks.
struct StepBudget {
  int64_t limit = 0;   // a plan that needs more is refused
  int64_t target = 0;  // what `auto` fits the step to; at most the limit
};

StepBudget agree_on_budget(const Recipe& recipe, const Backend& backend,
                           ProcessGroup& process_group, const ParallelConfig& config,
                           size_t reserved_bytes) {
  const bool on_host = !backend.runs_ahead();
  size_t limit = backend.memory_limit() / (on_host ? process_group.place().size_on_node : 1);
  if (!on_host) limit = memory_beside_nccl(limit, config);
  // Unless the recipe sets a limit, `auto` leaves a quarter of a host to everything else.
  size_t target = on_host ? limit / 4 * 3 : limit;
  if (recipe.layout.memory_limit > 0) target = limit = std::min(limit, recipe.layout.memory_limit);
  limit -= std::min(reserved_bytes, limit / 2);
  target = std::min(target, limit);
  const auto smallest = [&](size_t own) {
    return -process_group.all_reduce_max(-static_cast<int64_t>(own), kFitPurpose);
  };
  return {.limit = smallest(limit), .target = smallest(target)};
}

/// A process that has planned only its own stage gathers the others' sizes. The first ranks form
/// the first pipeline, so their sizes are in the order of the stages.
std::vector<StageSize> sizes_of_all_stages(const SizedPlan& chosen, ProcessGroup& process_group) {
  const int stages = chosen.plan->stages().count();
  if (std::ssize(chosen.stages) == stages) return chosen.stages;
  const std::vector<std::byte> all =
      process_group.all_gather_bytes(std::as_bytes(std::span(chosen.stages)), kFitPurpose);
  std::vector<StageSize> sizes(stages);
  const size_t stride = chosen.plan->parallel_config().tensor_rank_count() * sizeof(StageSize);
  for (int stage = 0; stage < stages; ++stage)
    std::memcpy(&sizes[stage], &all[stage * stride], sizeof(StageSize));
  return sizes;
}

/// Says what would make the run fit. `best` is the nearest that any micro-batch size comes.
std::string remedy_for_memory(const SizedPlan& best, int64_t limit) {
  if (best.bytes <= limit) return fmt::format("Set micro_batch_size to {} or auto.", best.images);
  const int64_t group = best.images_within(limit * 9 / 10);
  if (group < 2) return "Lower batch_size or data.image_size, or choose a smaller backbone.";
  return fmt::format(
      "A batch-norm group must be in memory at once, and {} images of one need {}. Lower "
      "bn_group_size to {}, or share the groups among more ranks.",
      best.images, format_bytes(best.bytes), group);
}

std::string describe_shortage(const Recipe& recipe, const SizedPlan& chosen, int64_t limit,
                              const SizeSearch& search, const Backend& backend,
                              ProcessGroup& process_group) {
  const SizedPlan best = search.largest_within(chosen.images, limit);
  std::string problem =
      fmt::format("this run needs {} of memory{}, and has {}. {}", format_bytes(chosen.bytes),
                  process_group.size() > 1 ? " on a rank" : "", format_bytes(limit),
                  remedy_for_memory(best, limit));
  if (best.bytes > limit) {
    const DeviceSet devices{.count = process_group.size(),
                            .memory_bytes = static_cast<size_t>(limit),
                            .are_gpus = backend.runs_ahead()};
    if (const std::optional<LayoutOption> fitting =
            smallest_fitting_layout(recipe, devices, best.bytes))
      problem += fmt::format(" Or divide the work: {} fits, if each rank has this much memory.",
                             arguments_for(*fitting));
  }
  const int64_t in_use =
      process_group.all_reduce_max(static_cast<int64_t>(backend.memory_in_use()), kFitPurpose);
  if (in_use > 0) {
    problem += fmt::format(
        " Or stop the other programs that hold {} of the GPU, or choose another GPU with "
        "-o device=cuda:N.",
        format_bytes(in_use));
  }
  return problem;
}

}  // namespace

FittedPlan fit_plan(const Recipe& recipe, Backend& backend, ProcessGroup& process_group,
                    const std::vector<ParallelConfig>& configs, size_t reserved_bytes) {
  const ParallelConfig& own = configs.front();
  check_partition(recipe, partition_among_replicas(recipe, own));
  const StepBudget budget = agree_on_budget(recipe, backend, process_group, own, reserved_bytes);

  SizeSearch search(recipe, backend, process_group, configs);
  SizedPlan chosen = search.fit_within(budget.target);
  FittedPlan fitted{.memory_limit = static_cast<size_t>(budget.limit),
                    .recompute = search.recompute()};
  if (chosen.bytes > budget.limit)
    fitted.problem =
        describe_shortage(recipe, chosen, budget.limit, search, backend, process_group);
  fitted.stages = sizes_of_all_stages(chosen, process_group);
  fitted.plan = std::move(chosen.plan);
  return fitted;
}

}  // namespace passl
