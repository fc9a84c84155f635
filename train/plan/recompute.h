#pragma once

#include <memory>
#include <span>

#include "core/graph/graph.h"

namespace passl {

/// What a backbone's backward pass makes again, so that the forward pass need not keep it.
enum class Recompute : uint8_t {
  none,
  norms,   // batch-norm's outputs in the early layers, and all of the very first
  blocks,  // everything but each residual block's input, for most of a forward pass
};

/// The same computation with that policy. Nothing is made again across the start of a unit in
/// `cuts`.
std::unique_ptr<Graph> recomputing(const Graph& graph, Recompute policy, std::span<const int> cuts);

}  // namespace passl
