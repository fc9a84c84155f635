#pragma once

#include "core/graph/graph.h"

namespace passl {

struct Sinkhorn {
  /// Scores are cosines, so from here up their exponentials stay far inside fp32's range.
  static constexpr double kLeastEpsilon = 0.02;

  double epsilon = 0.05;
  int64_t iterations = 3;

  /// Each image's distribution over the prototypes, such that the whole batch uses them about
  /// equally (Cuturi, 2013). Earlier images' `queued` scores take part while the scalar
  /// `queue_weight` is 1. It has no gradient.
  Tensor operator()(Tensor scores, Tensor queued = {}, Tensor queue_weight = {}) const;
};

}  // namespace passl
