#pragma once

#include <string>

#include "backends/cuda/cudnn/conv_engines.h"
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

/// Names every field, so it also serves as a key.
std::string to_string(const ConvProblem& problem);

/// The problem as an operation graph of one node.
Descriptor graph_of(const ConvProblem& problem, cudnnHandle_t handle);

/// An engine, made ready to run.
class ConvPlan {
 public:
  /// Throws if the engine declines, as some that the heuristics name do.
  ConvPlan(cudnnHandle_t handle, ConvEngine engine);

  const ConvEngine& engine() const { return engine_; }
  size_t workspace_bytes() const { return workspace_bytes_; }
  /// Each address is that of the tensor or of its gradient, as the direction has it.
  void run(const void* x, const void* weight, const void* y, void* workspace) const;

 private:
  cudnnHandle_t handle_;
  ConvEngine engine_;
  Descriptor plan_;
  size_t workspace_bytes_;
};

}  // namespace passl::cuda
