#pragma once

#include <functional>

#include "models/ramp.h"
#include "models/scope.h"
#include "train/optimizer/parameter_groups.h"
#include "train/plan/placement.h"

namespace passl {

/// SGD with momentum, LARS (You et al., 2017) or AdamW (Loshchilov and Hutter, 2019).
struct Optimizer {
  double rate = 0;  // the peak of the schedule
  double momentum = 0;
  double weight_decay = 0;
  double clip_norm = 0;  // the most that the norm of the whole gradient may be; 0 for no limit
  op::SegmentUpdate::Rule rule = op::SegmentUpdate::sgd;
  bool nesterov = false;
  double trust = 0;            // LARS's coefficient
  double second_momentum = 0;  // AdamW's
  double epsilon = 0;
  Schedule decay_schedule{};  // in the place of `weight_decay`
  ParameterGroups groups{};
};

Optimizer read_optimizer(Options options, int64_t batch_size, Clock clock = {});

/// Appends the backward pass. Each gradient comes with its variable in the gradients region, and
/// is multiplied by `scale` if there is one.
std::vector<Work::Result> parameter_gradients(Trace& trace, Tensor loss, Tensor scale = {});

/// The slice of the parameters that one rank updates, as flat variables.
struct OptimizerSlice {
  Variable weights;
  Variable gradient;
  Variable velocity;
  Variable second_moment{};  // AdamW's
  /// Adds up what each slice found.
  std::function<Tensor(Tensor)> over_slices = [](Tensor own) { return own; };
  /// The same for pipeline stages, which hold different parameters.
  std::function<Tensor(Tensor)> over_stages = [](Tensor own) { return own; };
};

/// Declares the optimiser's state, and returns the slice that is everything, padded to one or more
/// times `unit` bytes.
OptimizerSlice all_parameters(Trace& trace, const Optimizer& optimizer, size_t unit = kAlignment);

/// Gives the scalar that holds a schedule's value in each step.
using Scheduler = std::function<Tensor(const std::string& name, Schedule)>;

/// An update in its two stages, between which the caller decides whether to commit it.
class Update {
 public:
  /// Appends the slice's partial norms, and their one reduction.
  Update(const Optimizer& optimizer, const Variables& variables, OptimizerSlice slice,
         Graph& graph);

  Tensor gradient_norm() const { return gradient_norm_; }
  /// All three are scalars. Only AdamW and a changing decay need the scheduler.
  void append(Tensor gradient_norm, Tensor rate, Tensor commit,
              const Scheduler& scheduled = {}) const;

 private:
  Optimizer optimizer_;
  OptimizerSlice slice_;
  std::vector<op::Segment> segments_;
  Tensor products_;
  Tensor gradient_norm_;
};

/// Appends the scaling of each of these parameters' rows to unit length.
void keep_unit_rows(const std::vector<Variable>& parameters, Tensor commit);

// The same for a graph that runs the whole batch in one pass on one device.

/// Appends the gradient of `loss` for every parameter, into the gradients region. Returns its norm.
Tensor append_gradients(Trace& trace, Tensor loss);
/// Appends the update of all parameters. The three tensors are scalars.
void append_update(Trace& trace, const Optimizer& optimizer, Tensor gradient_norm, Tensor rate,
                   Tensor commit);

}  // namespace passl
