#pragma once

#include <string>

#include "tests/cuda/doubles/planned_tensor.h"

namespace passl::test::gpu {

/// A graph of products, reductions, views and element-wise operations as one of cuDNN's plans
/// describes it. It runs node by node, and knows nothing of attention.
class PlannedGraph {
 public:
  explicit PlannedGraph(const std::string& json);

  /// Copies the scalars that lie in the host's memory, as cuDNN does when a plan is launched.
  /// Both this and `run` take their addresses by tensor id.
  std::map<int64_t, float> read_scalars(const std::map<int64_t, void*>& addresses) const;
  void run(std::map<int64_t, void*> addresses, std::map<int64_t, float> scalars) const;

 private:
  struct Node {
    std::string function;
    int64_t a;
    int64_t b;  // the same as `a` if there is no second operand
    int64_t result;
  };

  std::map<int64_t, PlannedTensor> tensors_;
  std::vector<Node> nodes_;
};

}  // namespace passl::test::gpu
