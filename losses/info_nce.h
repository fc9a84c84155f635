// The contrastive loss of the MoCo family.
#pragma once

#include "core/ops.h"

namespace passl {

/// InfoNCE (van den Oord et al., 2018), averaged over the batch: how well each query picks its own
/// key out from the shared negatives. `query` and `key` are [batch, dim] and `negatives` is
/// [count, dim], all with rows of unit length.
Tensor info_nce(Tensor query, Tensor key, Tensor negatives, Scalar temperature);

/// InfoNCE without a queue: a query's negatives are the keys of the batch's other images.
Tensor in_batch_info_nce(Tensor query, Tensor key, Scalar temperature);

}  // namespace passl
