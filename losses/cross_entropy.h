// Cross-entropy against class labels, and against the soft targets of other views.
#pragma once

#include <span>

#include "core/graph/graph.h"

namespace passl {

/// Returns the mean over the batch, for `logits` of [batch, classes] and `labels` of [batch, 1].
/// `smoothing` is the share of each target that is spread evenly over all classes.
Tensor cross_entropy(Tensor logits, Tensor labels, double smoothing = 0);

/// Acts like `cross_entropy` for mixed images. `shares`, [batch, 1], is the part of each image that
/// comes from one with the label in `other_labels`.
Tensor mixed_cross_entropy(Tensor logits, Tensor labels, Tensor other_labels, Tensor shares,
                           double smoothing);

/// Sums each image's tokens with `weights`, [batch, tokens, 1], and returns the mean over the
/// batch. `logits` and the distributions in `target` are [batch, tokens, prototypes].
Tensor weighted_cross_entropy(Tensor logits, Tensor target, Tensor weights);

/// Returns SwAV's and DINO's loss. `targets[i]` is a distribution for view i, which the logits of
/// every other view must predict. All tensors are [batch, prototypes], and there may be more logits
/// than targets. The result is the mean over the batch and over those pairs of views.
Tensor cross_view_entropy(std::span<const Tensor> targets, std::span<const Tensor> logits);

}  // namespace passl
