#pragma once

// The memory planner. It gives each temporary tensor of a graph an offset in one arena, so that a
// step allocates nothing.

#include <cstddef>
#include <span>
#include <vector>

#include "core/graph/graph.h"

namespace passl {

/// A block of memory that is in use from node `first` to node `last`, both included.
struct Lifetime {
  size_t bytes = 0;
  size_t first = 0;
  size_t last = 0;
};

struct Packing {
  std::vector<size_t> offsets;
  size_t bytes = 0;
};

/// Gives each block an aligned offset, such that blocks that are in use at the same time never
/// overlap.
Packing pack(std::span<const Lifetime> blocks);

/// The offsets in the arena of everything that lives only during one run of a program.
struct Plan {
  std::vector<size_t> values;      // for each value id; meaningless for values with a home
  std::vector<size_t> workspaces;  // for each node
  size_t bytes = 0;
};

/// Plans the arena for `nodes`, which run in this order. `workspace_bytes` has the scratch memory
/// that each node needs.
Plan plan_arena(const Graph& graph, std::span<const Node* const> nodes,
                std::span<const size_t> workspace_bytes);

}  // namespace passl
