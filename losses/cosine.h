// Losses on the angle between a prediction and its target, as in BYOL and SimSiam.
#pragma once

#include "core/ops.h"

namespace passl {

/// Returns the mean cosine between the rows of `prediction` and those of `target`. Both are
/// [batch, dim], and `target` gets no gradient.
inline Tensor mean_cosine(Tensor prediction, Tensor target) {
  const Tensor direction = l2_normalize(stop_gradient(target));
  return mean(row_sums(l2_normalize(prediction) * direction));
}

/// Returns BYOL's loss: the mean squared distance between the rows, once scaled to unit length.
inline Tensor direction_error(Tensor prediction, Tensor target) {
  return affine(mean_cosine(prediction, target), -2, 2);
}

}  // namespace passl
