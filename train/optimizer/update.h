// The optimiser as operations of a graph: partial norms, one reduction, and then the update. It
// works on a flat slice of the parameters, so the same code serves one device, a shard, a pipeline
// stage and a parameter server.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "models/scope.h"
#include "train/optimizer/optimizer.h"

namespace passl {

/// The slice of the parameters that one rank or server updates. All four variables are vectors of
/// the same length.
struct OptimizerSlice {
  using Reduction = std::function<Tensor(Tensor)>;

  Variable weights{};
  Variable gradient{};
  Variable velocity{};
  Variable second_moment{};  // absent unless the rule is AdamW
  /// Adds up a partial result over the holders of other slices of the same parameters.
  Reduction sum_over_slices = [](Tensor own) { return own; };
  /// Adds up a partial result over the pipeline stages, which hold different parameters.
  Reduction sum_over_stages = [](Tensor own) { return own; };
  /// The ranks that each hold a part of the split parameters, and all of the others.
  int tensor_ranks = 1;
};

/// Declares the optimiser's state for every parameter. Returns the slice that covers all the
/// parameters which this rank holds, padded to a positive multiple of `multiple_bytes`.
OptimizerSlice declare_optimizer_state(Trace& trace, const Optimizer& optimizer,
                                       size_t multiple_bytes = kAlignment);

/// Declares a scalar that the host sets to the schedule's value before each update, and reads it.
using Scheduler = std::function<Tensor(const std::string& name, Schedule)>;

/// One update, traced in two parts. Between them the caller uses the gradient's norm to decide
/// whether the update is to be committed.
class OptimizerUpdate {
 public:
  /// Appends the slice's partial norms and their reduction to `graph`.
  OptimizerUpdate(const Optimizer& optimizer, const Variables& variables, OptimizerSlice slice,
                  Graph& graph);
  ~OptimizerUpdate();  // defined where op::Segment is complete

  /// The norm of the whole model's gradient, as a scalar.
  Tensor gradient_norm() const { return gradient_norm_; }
  /// Appends the clipping and the update. `rate` and `commit` are scalars. The scheduler supplies
  /// AdamW's bias corrections and a weight decay that changes.
  void append(Tensor rate, Tensor commit, const Scheduler& scheduled) const;

 private:
  Optimizer optimizer_;
  OptimizerSlice slice_;
  std::vector<op::Segment> segments_;
  Tensor products_;  // [segments, 3], and absent unless the rule is LARS or LARC
  Tensor gradient_norm_;
};

/// Appends operations that scale each row of these parameters to unit length, if `commit` is 1.
void keep_unit_rows(const std::vector<Variable>& parameters, Tensor commit);

}  // namespace passl
