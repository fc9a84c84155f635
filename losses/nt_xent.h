// SimCLR's contrastive loss, in which both views of the batch serve as each other's negatives.
#pragma once

#include "core/ops.h"

namespace passl {

/// Returns the normalised temperature-scaled cross-entropy: how well each view picks out its
/// image's other view from all the other views in the batch, averaged over the 2 x batch views. `a`
/// and `b` are [batch, dim] with rows of unit length, and `numbers` comes from Step::image_numbers.
Tensor nt_xent(Tensor a, Tensor b, Tensor numbers, Scalar temperature);

/// Returns the consistent contrast loss (Wei et al., 2021), KL(P, Q) + KL(Q, P). P and Q are the
/// softmaxes of an image's two views over the views of all other images. In each divergence, the
/// target distribution gets no gradient. The arguments are those of nt_xent.
Tensor contrast_consistency(Tensor a, Tensor b, Tensor numbers, Scalar temperature);

}  // namespace passl
