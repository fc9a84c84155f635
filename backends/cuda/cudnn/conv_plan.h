#pragma once

// Describes a convolution to cuDNN's graph API, and runs it with a given engine.

#include <string>

#include "backends/cuda/cudnn/plan.h"
#include "core/operations/convolution.h"

namespace passl::cuda {

/// A convolution as cuDNN sees it: three tensors of one type, any of which may be the result.
struct ConvProblem {
  enum Direction : uint8_t { forward, input_gradient, weight_gradient };

  Direction direction;
  op::Conv conv;
  TensorType x;
  TensorType weight;
  TensorType y;
};

/// Describes the problem. The text includes every field, so it also serves as a key.
std::string to_string(const ConvProblem& problem);

/// Builds cuDNN's operation graph for the problem, which has one node.
Descriptor graph_of(const ConvProblem& problem, cudnnHandle_t handle);

class ConvPlan : public Plan {
 public:
  using Plan::Plan;

  /// Depending on the direction, each address is that of the tensor or of its gradient.
  void run(const void* x, const void* weight, const void* y, void* workspace) const;
};

}  // namespace passl::cuda
