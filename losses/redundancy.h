#pragma once

#include "core/graph/graph.h"

/// Losses on how the dimensions of two views' embeddings, [batch, dim], vary over the whole batch.
namespace passl {

/// Their cross-correlation's distance from the identity. Both must be standardised.
Tensor barlow_twins_loss(Tensor a, Tensor b, double redundancy_weight);

struct VicregWeights {
  double invariance = 25;
  double variance = 25;
  double covariance = 1;
};
Tensor vicreg_loss(Tensor a, Tensor b, const VicregWeights& weights);

}  // namespace passl
