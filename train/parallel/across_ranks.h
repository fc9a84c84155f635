// Operations on a rank's rows that need the other ranks' rows too. Each appends to the graph of its
// operands. Below, N is the number of images in the global batch, and n the number on this rank.
#pragma once

#include <string>
#include <vector>

#include "core/distributed/batch_partition.h"
#include "core/graph/graph.h"
#include "core/operations/norm.h"
#include "core/operations/rows.h"

namespace passl {

/// Returns `type` with `images` as its first dimension.
TensorType with_rows(TensorType type, int64_t images);

// These three return their operand if there is only one rank.

/// [n, ...] -> [N, ...]: every rank's rows, in order.
Tensor all_gather_rows(Tensor rows, const BatchPartition& partition);
/// [N, ...] -> [n, ...]: this rank's rows of a replicated tensor.
Tensor slice_own_rows(Tensor replicated, const BatchPartition& partition);
/// [N, ...] -> [n, ...]: this rank's rows of the sum of every rank's `partial`.
Tensor reduce_scatter_rows(Tensor partial, const BatchPartition& partition);

// The remaining functions need more than one rank.

/// Returns the sum of every rank's `partial`. `purpose` names it in error messages.
Tensor all_reduce(Tensor partial, const std::string& purpose);

/// [n, ...] -> [n, ...]: op::Regroup of the global batch. Each row goes straight to the rank that
/// needs it.
Tensor regroup_across_ranks(Tensor rows, op::Regroup regroup, const BatchPartition& partition);

/// The outputs of a node that ran on a part of the batch. If it is a batch-norm, its `mean` and
/// `variance` must be multiplied by these weights before they are summed over all parts.
struct NodeOutputs {
  std::vector<Tensor> tensors{};
  double mean_weight = 1;
  double variance_weight = 1;
};

/// Synchronised batch-norm: op::BatchNorm where this rank holds only a piece of a group. `inputs`
/// and the outputs are in that operation's order.
NodeOutputs batch_norm_across_ranks(op::BatchNorm norm, const std::vector<Tensor>& inputs,
                                    const BatchPartition& partition);
/// The gradient of synchronised batch-norm, with the operands of op::BatchNormGrad.
std::vector<Tensor> batch_norm_gradient_across_ranks(op::BatchNorm norm, std::vector<Tensor> inputs,
                                                     const BatchPartition& partition);

}  // namespace passl
