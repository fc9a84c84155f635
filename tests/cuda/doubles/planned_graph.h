#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "core/graph/tensor_type.h"

namespace passl::test::gpu {

/// A graph of products, reductions, views and element-wise operations as one of cuDNN's plans
/// describes it. It runs node by node, and knows nothing of attention.
class PlannedGraph {
 public:
  explicit PlannedGraph(const std::string& json);

  /// Copies the scalars that lie in the host's memory, as cuDNN does when a plan is launched.
  std::map<int64_t, double> read_scalars(const std::map<int64_t, void*>& addresses) const;
  void run(const std::map<int64_t, void*>& addresses,
           const std::map<int64_t, double>& scalars) const;

  struct Tensor {
    DType dtype;
    bool is_virtual;
    bool is_by_value;
    int64_t alignment;
    std::array<int64_t, 4> sizes;
    std::array<int64_t, 4> strides;
  };

 private:
  std::map<int64_t, Tensor> tensors_;
  nlohmann::json nodes_;
};

}  // namespace passl::test::gpu
