#pragma once

// The CUDA kernels of attention and its gradient. They are cuDNN's fused ones wherever it has any.

#include <map>
#include <optional>

#include "backends/cuda/blas.h"
#include "backends/cuda/cudnn/attention_graph.h"

namespace passl::cuda {

/// Plans each distinct problem once. It takes the first engine in cuDNN's order and times none, so
/// there is no choice to record.
class AttentionPlanner {
 public:
  AttentionPlanner(cudnnHandle_t handle, const Device& device, const Blas& blas,
                   GpuSettings settings)
      : handle_(handle), device_(device), blas_(blas), settings_(std::move(settings)) {}
  AttentionPlanner(const AttentionPlanner&) = delete;
  AttentionPlanner& operator=(const AttentionPlanner&) = delete;
  ~AttentionPlanner();

  /// The kernels may be launched for as long as the planner lives.
  Kernel prepare(const op::Attention& op, const Operation& operation);
  Kernel prepare(const op::AttentionGrad& op, const Operation& operation);

  /// The problems that were put to cuDNN, by their descriptions. One that it declined has no plan.
  const std::map<std::string, std::optional<Plan>>& plans() const { return plans_; }

 private:
  /// Returns null if the problem must do without cuDNN.
  const Plan* plan(const AttentionProblem& problem);
  std::optional<Kernel> fused_attention(const op::AttentionSizes& sizes, DType dtype);
  std::optional<Kernel> fused_gradient(const op::AttentionSizes& sizes, DType dtype);

  cudnnHandle_t handle_;
  Device device_;
  const Blas& blas_;
  GpuSettings settings_;
  std::map<std::string, std::optional<Plan>> plans_;
};

}  // namespace passl::cuda
