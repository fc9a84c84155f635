// The update strategy in which the optimiser runs on this rank's own device.
#pragma once

#include "train/optimizer/update_strategy.h"
#include "train/settings.h"

namespace passl {

/// Updates all the parameters that this rank holds. Data-parallel ranks have the same summed
/// gradient, so they make the same update and need no further communication.
class LocalUpdate : public UpdateStrategy {
 public:
  /// Declares the optimiser's state in `trace`, padded to a multiple of `multiple_bytes`. `trace`
  /// must outlive the strategy.
  LocalUpdate(Trace& trace, const TrainingSettings& settings, const ParallelConfig& config,
              size_t multiple_bytes = kAlignment);

  const Variable& gradient() const override { return slice_.gradient; }
  Tensor trace(Graph& graph, const UpdateVariables& variables, const Scheduler& scheduled) override;

 protected:
  /// Appends whatever gives this rank the new weights outside `slice_`.
  virtual void append_weight_gather(Graph& /*graph*/) const {}

  /// The parameters that this rank updates. They are all of them, unless a subclass narrows this.
  OptimizerSlice slice_;

 private:
  const Variables& variables_;
  Optimizer optimizer_;
  Schedule rate_;
  Stages stages_;
};

}  // namespace passl
