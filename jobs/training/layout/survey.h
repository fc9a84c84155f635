#pragma once

#include "jobs/train.h"
#include "recipe/recipe.h"

/// Plans a recipe's step in many layouts, for devices that need not be there. The sizes leave out
/// the kernels' workspaces, which only a real device can give.
namespace passl {

struct DeviceSet {
  int count = 1;
  size_t memory_bytes = 0;  // of each
  bool are_gpus = true;
};

/// Lists the layouts that use all the devices, simplest first. The optimiser is sharded only in
/// those that would otherwise not fit.
std::vector<LayoutOption> survey_layouts(const Recipe& recipe, const DeviceSet& devices);

/// Returns the simplest layout that fits, on these devices or on a few times as many. Their memory
/// is what a step may use, and `needed_bytes` is the least that it needs on each in its present
/// layout.
std::optional<LayoutOption> smallest_fitting_layout(const Recipe& recipe, DeviceSet devices,
                                                    size_t needed_bytes);

/// Returns what selects a layout on the command line.
std::string arguments_for(const LayoutOption& layout);

/// Prints the layouts as a table.
void announce_layouts(const std::vector<LayoutOption>& layouts, const DeviceSet& devices);

}  // namespace passl
