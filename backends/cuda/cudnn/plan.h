#pragma once

// The parts of cuDNN's graph API that convolutions and attention share: tensors, graphs and plans.

#include <array>
#include <span>

#include "backends/cuda/cudnn/engines.h"

namespace passl::cuda {

/// A tensor as cuDNN sees it.
struct TensorLayout {
  using Sizes = std::array<int64_t, 4>;
  enum Place : uint8_t { device, host_scalar, within_kernel };

  int64_t id;
  DType dtype;
  Sizes sizes;
  Sizes strides;
  int64_t alignment = 16;  // in bytes
  Place place = device;
};

Descriptor describe(const TensorLayout& tensor);

/// Joins finalised operations into a graph.
Descriptor graph_of(std::span<const Descriptor> operations, cudnnHandle_t handle);

/// An engine that has been built into an execution plan.
class Plan {
 public:
  /// Throws if the engine cannot be built, which happens even to some that cuDNN's heuristics
  /// suggest.
  Plan(cudnnHandle_t handle, Engine engine);

  const Engine& engine() const { return engine_; }
  size_t workspace_bytes() const { return workspace_bytes_; }

  /// Runs the plan, with an address for the id of each tensor that is not within the kernel.
  void execute(std::span<const int64_t> ids, std::span<const void* const> addresses,
               void* workspace) const;

 private:
  cudnnHandle_t handle_;
  Engine engine_;
  Descriptor plan_;
  size_t workspace_bytes_;
};

}  // namespace passl::cuda
