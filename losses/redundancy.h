// Losses on how the dimensions of two views' embeddings vary over the whole batch. In both, `a` and
// `b` are [batch, dim].
#pragma once

#include "core/graph/graph.h"

namespace passl {

/// Returns the squared distance of the cross-correlation matrix from the identity, with the terms
/// off the diagonal weighted by `redundancy_weight`. Each column of `a` and `b` must be
/// standardised.
Tensor barlow_twins_loss(Tensor a, Tensor b, double redundancy_weight);

struct VicregWeights {
  double invariance = 25;
  double variance = 25;
  double covariance = 1;
};
/// Returns the weighted sum of the views' mean squared difference, a hinge on each dimension's
/// standard deviation, and the squared covariances between different dimensions.
Tensor vicreg_loss(Tensor a, Tensor b, const VicregWeights& weights);

}  // namespace passl
