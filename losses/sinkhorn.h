// SwAV's assignment of images to prototypes, by the Sinkhorn-Knopp iteration (Cuturi, 2013).
#pragma once

#include "core/graph/graph.h"

namespace passl {

struct Sinkhorn {
  /// Scores are cosines, so with at least this epsilon, exp(score / epsilon) is well within fp32.
  static constexpr double kLeastEpsilon = 0.02;

  double epsilon = 0.05;
  int64_t iterations = 3;

  /// Turns `scores`, [batch, prototypes], into a distribution over the prototypes for each image,
  /// such that the whole batch uses them about equally. The `queued` scores of earlier images,
  /// [queue, prototypes], count towards that balance while the scalar `queue_weight` is 1. The
  /// result has no gradient.
  Tensor operator()(Tensor scores, Tensor queued = {}, Tensor queue_weight = {}) const;
};

}  // namespace passl
