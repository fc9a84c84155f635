#pragma once

#include <span>

#include "core/graph/graph.h"

namespace passl {

/// The mean over the batch. `labels` is [batch, 1]; `smoothing` spreads that share of each target
/// over all classes.
Tensor cross_entropy(Tensor logits, Tensor labels, double smoothing = 0);

/// SwAV's and DINO's loss: each of the first views has a target distribution, which the logits of
/// every other view must predict. It is the mean over the batch and those pairs.
Tensor cross_view_entropy(std::span<const Tensor> targets, std::span<const Tensor> logits);

}  // namespace passl
