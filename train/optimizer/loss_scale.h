// Dynamic loss scaling, which keeps fp16's small gradients from rounding to zero (Micikevicius et
// al., 2018).
#pragma once

#include <memory>

#include "models/scope.h"

namespace passl {

/// The backward pass starts from the scale instead of from 1, and the weights' gradients are
/// divided by the scale before the optimiser sees them. It is a power of two, so it changes nothing
/// else.
///
/// The usual rule raises the scale until a step overflows. That loses the step, and whether a step
/// overflows depends on how the batch is divided. Here the scale follows the norm of the whole
/// gradient, which every layout agrees on, and stays well below an overflow. If a step overflows
/// anyway, it is skipped like any step that is not finite, and the scale is lowered.
class LossScale {
 public:
  /// Declares the scale and its counter in `trace`. Every rank and pipeline stage holds the same
  /// copy.
  explicit LossScale(Trace& trace);

  const Variable& scale() const { return scale_; }

  /// Returns a graph that divides a flat gradient by the scale, in place.
  std::unique_ptr<Graph> unscaling(const Variable& gradient) const;
  /// Returns a graph that sets the next step's scale from three scalars of this step.
  /// `gradient_norm` is the norm after unscaling.
  std::unique_ptr<Graph> adaptation(const Variable& loss, const Variable& gradient_norm,
                                    const Variable& commit) const;

 private:
  const Variable& scale_;
  /// Counts the consecutive steps in which the scale could safely have been twice as large.
  const Variable& quiet_steps_;
};

}  // namespace passl
