#pragma once

// Automatic differentiation, as a transform that appends the backward pass to a graph.

#include <span>
#include <vector>

#include "core/graph/graph.h"

namespace passl {

/// Appends the backward pass of the scalar `loss` to its graph, and returns the gradient with
/// respect to each of `sources`. Only the operations between the sources and the loss are
/// differentiated. If the scalar `scale` is given, the pass starts from it instead of 1, which
/// multiplies every gradient by it.
std::vector<Tensor> gradients(Tensor loss, std::span<const Tensor> sources, Tensor scale = {});

}  // namespace passl
