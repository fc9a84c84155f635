#pragma once

#include <memory>

#include "models/scope.h"

namespace passl {

/// Dynamic loss scaling, which keeps fp16's small gradients from rounding to zero (Micikevicius et
/// al., 2018). The backward pass starts from the scale, and the weights' gradients are divided by
/// it before the optimiser sees them. The scale is a power of two, so it changes nothing else.
///
/// The usual rule raises the scale until a step overflows. But whether one does depends on how the
/// batch is divided, and the step is lost. Here the scale follows the norm of the whole gradient,
/// which every layout agrees on, and stays well below an overflow. One that comes anyway is skipped
/// like any step that is not finite, and lowers the scale.
class LossScale {
 public:
  /// Declares its state. Every rank and pipeline stage holds the same copy.
  explicit LossScale(Trace& trace);

  const Variable& scale() const { return scale_; }

  /// Divides a flat gradient by the scale, in place.
  std::unique_ptr<Graph> unscaling(const Variable& gradient) const;
  /// Sets the next step's scale from three scalars of this step. The norm is the unscaled one.
  std::unique_ptr<Graph> adaptation(const Variable& loss, const Variable& gradient_norm,
                                    const Variable& commit) const;

 private:
  const Variable& scale_;
  const Variable& quiet_steps_;  // in a row, in which the scale could have been twice as large
};

}  // namespace passl
