// The forward and backward passes of a step as one graph over the global batch, before anything is
// known of ranks or micro-batches.
#pragma once

#include <vector>

#include "models/scope.h"

namespace passl {

/// What a step computes from a batch, before any update of the state.
struct LogicalStep {
  /// A value of the graph, and the variable that it must end up in.
  struct Output {
    Tensor value;
    Variable variable;
  };

  const Graph* graph = nullptr;
  /// The inputs that have a row for each image, such as views and labels. The graph gives them the
  /// global batch's shape, but a rank's variable holds only that rank's rows.
  std::vector<Tensor> sharded_inputs{};
  /// The outputs that are sums over the batch: gradients, batch statistics and the loss.
  std::vector<Output> sums{};
  /// The [images, columns] outputs of which every rank needs all rows, such as a queue's new keys.
  std::vector<Output> gathered{};
  /// The [images, columns] outputs of which each rank keeps only its own rows.
  std::vector<Output> kept{};

  /// Returns the nodes that the outputs depend on, in order.
  std::vector<const Node*> live_nodes() const;
};

/// Appends the backward pass to the trace. Returns each parameter's gradient, with the variable
/// that is declared for it in Region::gradients. If `scale` is given, it multiplies all of them.
std::vector<LogicalStep::Output> parameter_gradients(Trace& trace, Tensor loss, Tensor scale = {});

}  // namespace passl
