#pragma once

#include <string>
#include <vector>

#include "core/distributed/batch_partition.h"
#include "core/graph/graph.h"

/// Operations on this rank's rows that need the other ranks'. Each appends to its operands' graph,
/// and works with a single rank too.
namespace passl {

/// `type` with `images` in the place of its first dimension.
TensorType with_rows(TensorType type, int64_t images);

/// Every rank's rows, in order.
Tensor gather_rows(Tensor rows, const BatchPartition& layout);
/// This rank's rows of a tensor that it has all of.
Tensor slice_rows(Tensor whole, const BatchPartition& layout);
/// This rank's rows of the sum of every rank's `term`.
Tensor scatter_sum(Tensor term, const BatchPartition& layout);
Tensor all_reduce(Tensor term, const BatchPartition& layout, const std::string& purpose);

/// op::Regroup of the whole batch. Each row goes straight to the rank that needs it.
Tensor regroup_across(Tensor rows, op::Regroup how, const BatchPartition& layout);

/// A node's outputs, and what its `mean` and `variance` must be multiplied by for their sum over
/// the parts of the batch to be the whole batch's.
struct NormOutputs {
  std::vector<Tensor> tensors;
  double mean_share = 1;
  double variance_share = 1;
};

/// op::BatchNorm and its gradient where this rank has only a piece of a group.
NormOutputs norm_across(op::BatchNorm norm, const std::vector<Tensor>& inputs,
                        const BatchPartition& layout);
std::vector<Tensor> norm_gradient_across(op::BatchNorm norm, std::vector<Tensor> inputs,
                                         const BatchPartition& layout);

}  // namespace passl
