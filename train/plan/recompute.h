// Activation recomputation: a rewriting of a pass in which the backward pass computes some of the
// backbone's activations again, so that the forward pass need not keep them.
#pragma once

#include <memory>
#include <span>

#include "core/graph/graph.h"

namespace passl {

enum class Recompute : uint8_t {
  none,
  /// Recomputes the cheap operations (norms) in the early blocks, and the expensive ones
  /// (convolutions) too in the first few.
  norms,
  /// Recomputes both kinds in every block from the block's input, which costs most of a forward
  /// pass.
  blocks,
};

/// Returns a graph that computes the same values as `graph` under `policy`. `cuts` lists the blocks
/// at which pipeline stages begin; no recomputation reaches back across the start of one.
std::unique_ptr<Graph> with_recomputation(const Graph& graph, Recompute policy,
                                          std::span<const int> cuts);

}  // namespace passl
