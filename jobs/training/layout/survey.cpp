#include "jobs/training/layout/survey.h"

#include <algorithm>

#include "core/support/error.h"
#include "core/support/text.h"
#include "jobs/output/console.h"
#include "jobs/training/layout/grid.h"
#include "jobs/training/layout/size_search.h"

namespace passl {
namespace {

/// Tensor ranks need the links within one node, and a deeper pipeline mostly waits.
constexpr int kMostAlongAnAxis = 8;
/// The most devices that are suggested, as a multiple of those that a run has.
constexpr int kMostGrowth = 8;

std::vector<RankGrid> grids_for(const Recipe& recipe, int devices) {
  const auto blocks = static_cast<int>(recipe.training.backbone.block_names().size());
  std::vector<RankGrid> grids;
  for (int tensor_ranks = 1; tensor_ranks <= kMostAlongAnAxis; ++tensor_ranks) {
    for (int stages = 1; stages <= std::min(kMostAlongAnAxis, blocks); ++stages) {
      const int each = tensor_ranks * stages;
      if (devices % each != 0 || each > 2 * kMostAlongAnAxis) continue;
      const BatchPartition partition{.batch = recipe.training.batch, .ranks = devices / each};
      if (partition.ranks <= partition.batch.images && partition.smallest_part() > 0)
        grids.push_back({tensor_ranks, stages, partition.ranks});
    }
  }
  std::ranges::stable_sort(grids, std::greater(), &RankGrid::replicas);
  return grids;
}

/// Returns nothing if the recipe cannot run in this grid, or if its tensor ranks split no layer.
std::optional<LayoutOption> plan_layout(const Recipe& recipe, const RankGrid& grid, bool is_sharded,
                                        const DeviceSet& devices, bool leaves_room_for_nccl) try {
  ParallelConfig config = unconnected_config(recipe, grid.stages);
  config.shards_optimizer = is_sharded;
  const PlannedGrid planned(config, grid);
  const auto limit = static_cast<int64_t>(
      leaves_room_for_nccl ? memory_beside_nccl(devices.memory_bytes, planned.configs().front())
                           : devices.memory_bytes);
  SizingBackend backend(devices.are_gpus);
  ProcessGroup alone;
  SizeSearch search(recipe, backend, alone, planned.configs());
  const SizedPlan sized = search.fit_within(limit);
  const auto is_split = [](const Variable* variable) { return static_cast<bool>(variable->split); };
  if (grid.tensor_ranks > 1 && std::ranges::none_of(sized.plan->variables().global(), is_split))
    return {};
  return LayoutOption{.tensor_ranks = grid.tensor_ranks,
                      .stages = grid.stages,
                      .replicas = grid.replicas,
                      .shards_optimizer = is_sharded,
                      .micro_batch_size = sized.images,
                      .memory_bytes = static_cast<size_t>(sized.bytes),
                      .sent_bytes = sized.sent_bytes,
                      .idle_share = sized.plan->idle_share(),
                      .fits = sized.bytes <= limit};
} catch (const InputError&) {
  return {};
}

std::optional<LayoutOption> plan_grid(const Recipe& recipe, const RankGrid& grid,
                                      const DeviceSet& devices, bool leaves_room_for_nccl) {
  const bool is_sharded = recipe.layout.shards_optimizer && grid.replicas > 1;
  const std::optional<LayoutOption> plain =
      plan_layout(recipe, grid, is_sharded, devices, leaves_room_for_nccl);
  if (!plain || plain->fits || is_sharded || grid.replicas == 1) return plain;
  const std::optional<LayoutOption> sharded =
      plan_layout(recipe, grid, /*is_sharded=*/true, devices, leaves_room_for_nccl);
  return sharded ? sharded : plain;
}

}  // namespace

std::vector<LayoutOption> survey_layouts(const Recipe& recipe, const DeviceSet& devices) {
  std::vector<LayoutOption> layouts;
  for (const RankGrid& grid : grids_for(recipe, devices.count)) {
    if (const auto layout = plan_grid(recipe, grid, devices, devices.are_gpus))
      layouts.push_back(*layout);
  }
  return layouts;
}

std::optional<LayoutOption> smallest_fitting_layout(const Recipe& recipe, DeviceSet devices,
                                                    size_t needed_bytes) {
  const int given = devices.count;
  for (; devices.count <= kMostGrowth * given; devices.count *= 2) {
    // At best the memory is divided evenly. Planning a hopeless batch on every grid takes minutes.
    if (needed_bytes / (devices.count / given) > 2 * devices.memory_bytes) continue;
    for (const RankGrid& grid : grids_for(recipe, devices.count)) {
      // The memory of a run that has several ranks has had NCCL's buffers taken off already.
      const auto layout = plan_grid(recipe, grid, devices, devices.are_gpus && given == 1);
      if (layout && layout->fits) return layout;
    }
  }
  return {};
}

std::string arguments_for(const LayoutOption& layout) {
  return fmt::format("--nproc {} -o parallel.tensor_ranks={} -o parallel.pipeline_stages={}{}",
                     layout.tensor_ranks * layout.stages * layout.replicas, layout.tensor_ranks,
                     layout.stages,
                     layout.shards_optimizer ? " -o parallel.shard_optimizer=true" : "");
}

void announce_layouts(const std::vector<LayoutOption>& layouts, const DeviceSet& devices) {
  console::say(fmt::format("layouts for {} of {}, without the kernels' workspaces:",
                           counted(devices.count, "device"), format_bytes(devices.memory_bytes)));
  if (layouts.empty()) return console::say("none leaves every replica an image. Raise batch_size.");
  constexpr std::string_view kRow = "{:>12} {:>6} {:>8} {:>7} {:>11} {:>9} {:>9} {:>5} {:>4}";
  console::say(fmt::format(kRow, "tensor ranks", "stages", "replicas", "sharded", "micro-batch",
                           "memory", "sent", "idle", "fits"));
  for (const LayoutOption& layout : layouts) {
    console::say(fmt::format(kRow, layout.tensor_ranks, layout.stages, layout.replicas,
                             layout.shards_optimizer ? "yes" : "no", layout.micro_batch_size,
                             format_bytes(layout.memory_bytes), format_bytes(layout.sent_bytes),
                             fmt::format("{:.0f}%", 100 * layout.idle_share),
                             layout.fits ? "yes" : "no"));
  }
}

}  // namespace passl
