// Decides, from the logical step's graph alone, which weights the tensor ranks split, and how they
// then hold every value. docs/architecture.md describes the rules.
#pragma once

#include <map>

#include "train/plan/logical_step.h"

namespace passl {

/// How the tensor ranks hold a value. By default each has all of it.
struct Holding {
  Split split{};
  /// Whether each rank has a tensor of the full shape, and the value is the sum of those.
  bool is_partial = false;

  bool operator==(const Holding&) const = default;
};

/// How a node runs: the holdings that its inputs must have, and those of its outputs.
struct NodeShare {
  /// What remains to be done, across the ranks, to the first output.
  enum Finish : uint8_t {
    nothing,
    sum_with_residual,  // a Linear whose inputs are split adds its residual after the sum
    reduce_again,       // a maximum or log-sum-exp combines the ranks' own
  };
  const Node* node = nullptr;
  std::vector<Holding> inputs{};
  std::vector<Holding> outputs{};
  Finish finish = nothing;
};

struct TensorSharing {
  std::vector<NodeShare> nodes;  // the live ones, in order
  /// For each value of the graph, the variable of a layer that it reads, or null.
  std::vector<const Variable*> variables;
  /// A variable that is not listed stays whole, unless it mirrors one that is.
  std::map<const Variable*, Split> splits;
};

/// `variables` must still be as `step` was traced with them.
TensorSharing derive_sharing(const LogicalStep& step, const Variables& variables, int rank,
                             int ranks);

}  // namespace passl
