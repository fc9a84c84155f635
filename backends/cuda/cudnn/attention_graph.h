#pragma once

// Describes attention and its gradient to cuDNN, as the graphs that its fused kernels recognise.

#include "backends/cuda/cudnn/plan.h"
#include "core/operations/tokens.h"

namespace passl::cuda {

struct AttentionProblem {
  enum Kind : uint8_t { forward, backward };

  /// The ids of the tensors that a plan is given. A kind has all of them up to `last_id`.
  enum Id : uint8_t { q = 1, k, v, y, scale, log_sums, dy, dq, dk, dv, expected, one };
  Id last_id() const { return kind == forward ? log_sums : one; }

  Kind kind;
  DType dtype;
  op::AttentionSizes sizes;
};

/// The text includes all that a plan depends on, so it also serves as a key.
std::string to_string(const AttentionProblem& problem);

/// The backward graph has a product of its own for the queries' gradient. That is cuDNN's
/// deterministic form: the other one adds the gradient up with atomics.
Descriptor graph_of(const AttentionProblem& problem, cudnnHandle_t handle);

}  // namespace passl::cuda
