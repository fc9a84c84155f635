#pragma once

#include "eval/explore/neighbour_graph.h"
#include "jobs/explore/collection.h"

/// Finds the groups of images that are one picture, saved again, resized or slightly cropped.
namespace passl {

/// Returns each row's group, or kNoGroup. The groups are numbered in the order of their first rows.
/// Neighbours by features and by outline are the candidates, and their pixels decide. Without
/// images, rows are duplicates if their features are far nearer than neighbours usually are.
std::vector<int32_t> find_duplicate_groups(Backend& backend, const Collection& collection,
                                           const NeighbourGraph& graph, int threads);

}  // namespace passl
