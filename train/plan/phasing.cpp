#include "train/plan/phasing.h"

#include <algorithm>
#include <set>

namespace passl {
namespace {

bool is_in_backbone(const Task& task) { return task.section.block < Section::kHeads; }

std::optional<TaskId> producer_of(const Placement& placement, Operand operand) {
  return operand ? placement.items[*operand].producer : std::nullopt;
}

/// Returns the shape without its channels, such as [N, H, W] for a map or [N, T] for tokens.
Shape positions_of(const Item& item) {
  Shape positions = item.type.shape;
  positions.pop_back();
  return positions;
}

/// Marks every activation that the backbone computes. A dense head, such as DenseCL's, works on
/// each position of the backbone's output, so its activations are as large and are marked too.
void mark_feature_maps(Placement& placement) {
  for (Item& item : placement.items) {
    item.is_feature_map = item.distribution == Distribution::sharded && item.producer &&
                          is_in_backbone(placement.tasks[*item.producer]);
  }
  std::set<Shape> output_positions;
  for (const Task& task : placement.tasks) {
    if (is_in_backbone(task)) continue;
    for (const Operand input : task.inputs) {
      if (!input || !placement.items[*input].is_feature_map) continue;
      const Shape positions = positions_of(placement.items[*input]);
      if (positions.size() > 1) output_positions.insert(positions);
    }
  }
  for (Item& item : placement.items) {
    if (item.distribution == Distribution::sharded && output_positions.contains(positions_of(item)))
      item.is_feature_map = true;
  }
}

bool touches_feature_map(const Placement& placement, const Task& task) {
  const auto is_feature_map = [&](Operand operand) {
    return operand && placement.items[*operand].is_feature_map;
  };
  return std::ranges::any_of(task.inputs, is_feature_map) ||
         std::ranges::any_of(task.outputs, is_feature_map);
}

/// Returns the first phase that `task` can run in, given the phases of the tasks before it.
Phase earliest_phase(const Placement& placement, const Task& task) {
  Phase ready;
  for (const Operand input : task.inputs) {
    if (const std::optional<TaskId> producer = producer_of(placement, input))
      ready = std::max(ready, placement.tasks[*producer].phase);
  }
  return ready.at_or_after(task.phase_kind());
}

/// Returns the last phase that each task can run in without making the step longer.
IdVector<TaskId, Phase> latest_phases(const Placement& placement) {
  IdVector<TaskId, Phase> latest(placement.tasks.size(), placement.last_phase);
  std::vector<TaskId> last_first = placement.tasks.ids();
  std::ranges::reverse(last_first);
  for (const TaskId id : last_first) {
    const Task& task = placement.tasks[id];
    latest[id] = latest[id].at_or_before(task.phase_kind());
    for (const Operand input : task.inputs) {
      if (const std::optional<TaskId> producer = producer_of(placement, input))
        latest[*producer] = std::min(latest[*producer], latest[id]);
    }
  }
  return latest;
}

}  // namespace

void assign_phases(Placement& placement) {
  mark_feature_maps(placement);

  // Running everything as early as possible shows how many phases the step needs.
  for (Task& task : placement.tasks) {
    task.phase = earliest_phase(placement, task);
    placement.last_phase = std::max(placement.last_phase, task.phase);
  }

  // Work on feature maps then goes as late as it can, so that a backbone's forward pass joins its
  // backward pass if nothing needs it sooner. The rest goes as early as it can after that, so that
  // a tile of logits is used up in the phase that computes it.
  const IdVector<TaskId, Phase> latest = latest_phases(placement);
  for (const TaskId id : placement.tasks.ids()) {
    Task& task = placement.tasks[id];
    task.phase =
        touches_feature_map(placement, task) ? latest[id] : earliest_phase(placement, task);
  }
}

}  // namespace passl
