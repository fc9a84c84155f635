// Cross-entropy against class labels, and against the soft targets of other views.
#pragma once

#include <span>

#include "core/graph/graph.h"

namespace passl {

/// Returns the mean over the batch, for `logits` of [batch, classes] and `labels` of [batch, 1].
/// `smoothing` is the share of each target that is spread evenly over all classes.
Tensor cross_entropy(Tensor logits, Tensor labels, double smoothing = 0);

/// Returns SwAV's and DINO's loss. `targets[i]` is a distribution for view i, which the logits of
/// every other view must predict. All tensors are [batch, prototypes], and there may be more logits
/// than targets. The result is the mean over the batch and over those pairs of views.
Tensor cross_view_entropy(std::span<const Tensor> targets, std::span<const Tensor> logits);

}  // namespace passl
