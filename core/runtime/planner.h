#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "core/graph/graph.h"

namespace passl {

/// Memory that is in use from node `first` to node `last`, both included.
struct Lifetime {
  size_t bytes = 0;
  size_t first = 0;
  size_t last = 0;
};

struct Packing {
  std::vector<size_t> offsets;
  size_t bytes = 0;
};

/// Gives aligned offsets such that blocks that are alive together never overlap.
Packing pack(std::span<const Lifetime> blocks);

/// Where everything that lives only during a run lies in the arena.
struct Plan {
  std::vector<size_t> values;      // by value id; meaningless for values with a home
  std::vector<size_t> workspaces;  // by node
  size_t bytes = 0;
};

/// `nodes` run in this order, and each needs the matching amount of scratch memory.
Plan plan_arena(const Graph& graph, std::span<const Node* const> nodes,
                std::span<const size_t> workspace_bytes);

}  // namespace passl
