// Tensor parallelism, as a rewriting of the logical step into what one tensor rank computes.
#pragma once

#include "core/distributed/process_group.h"
#include "train/plan/logical_step.h"

namespace passl {

/// Splits the wide layers' `variables` among `tensor_ranks`, and builds this rank's share of `step`
/// in `graph`. The result is still over the global batch. All ranks get the same operations.
///
/// The gradient of a split parameter is that of this rank's part. The gradient of a whole one is a
/// term, which the caller must sum over the tensor ranks.
LogicalStep share_of_tensor_rank(const LogicalStep& step, const ProcessGroup& tensor_ranks,
                                 Variables& variables, Graph& graph);

}  // namespace passl
