#pragma once

#include "core/graph.h"

namespace passl {

/// InfoNCE (van den Oord et al., 2018), averaged over the batch: how well each query picks its own
/// key out from the shared negatives. `query` and `key` are [batch, dim] and `negatives` is
/// [count, dim], all with rows of unit length.
Tensor info_nce(Tensor query, Tensor key, Tensor negatives, double temperature);

}  // namespace passl
