#include "train/optimizer/update.h"

#include <cmath>
#include <utility>

#include "core/operations/updates.h"
#include "core/ops.h"
#include "train/parallel/buckets.h"
#include "train/parallel/tensor/resplit.h"

namespace passl {
namespace {

op::SegmentUpdate::Rule kernel_rule(const Optimizer& optimizer) {
  switch (optimizer.rule) {
    case OptimizerRule::lars: return op::SegmentUpdate::lars;
    case OptimizerRule::original_lars: return op::SegmentUpdate::original_lars;
    case OptimizerRule::adamw: return op::SegmentUpdate::adamw;
    case OptimizerRule::larc:
      return optimizer.clips_trust ? op::SegmentUpdate::clipped_larc : op::SegmentUpdate::larc;
    case OptimizerRule::sgd: break;
  }
  return op::SegmentUpdate::sgd;
}

/// Whether all parameters take the same plain SGD step, so that op::SgdUpdate is enough.
bool is_plain(const Optimizer& optimizer) {
  return optimizer.rule == OptimizerRule::sgd && !optimizer.nesterov && !optimizer.decay_schedule &&
         optimizer.groups.exempt.empty() && optimizer.groups.groups.empty() &&
         optimizer.groups.pretrained_scales.empty();
}

/// Returns this rank's term of the gradient's squared norm. Every tensor rank has the parameters
/// that are not split, so each counts only a share of those.
Tensor own_squares(const OptimizerSlice& slice, const Variables& variables, Graph& graph) {
  const Variable& gradient = slice.gradient;
  const int64_t count = gradient.type.elements();
  const auto squares = [&](int64_t first, int64_t end) {
    return sum_of_squares(graph.read(slice_of(gradient, first, end)));
  };
  if (slice.tensor_ranks == 1) return squares(0, count);
  const size_t bytes =
      std::max(variables.unsplit_bytes(Region::parameters), gradient.offset) - gradient.offset;
  const int64_t unsplit =
      std::min(static_cast<int64_t>(bytes / size_of(gradient.type.dtype)), count);
  if (unsplit == 0) return squares(0, count);
  const Tensor share = squares(0, unsplit) / static_cast<double>(slice.tensor_ranks);
  return unsplit == count ? share : share + squares(unsplit, count);
}

}  // namespace

OptimizerSlice declare_optimizer_state(Trace& trace, const Optimizer& optimizer,
                                       size_t multiple_bytes) {
  Variables& variables = trace.variables;
  const bool is_adam = optimizer.rule == OptimizerRule::adamw;
  for (const Variable* parameter : variables.global(Region::parameters)) {
    variables.mirror(*parameter, Region::optimizer, "velocity.");
    if (is_adam) variables.mirror(*parameter, Region::second_moments, "second_moment.");
  }
  variables.pad(Region::parameters, multiple_bytes);
  const auto flat = [&](Region region) {
    variables.pad(region, multiple_bytes);
    return variables.flat(region, Region::parameters, trace.master);
  };
  return {.weights = flat(Region::parameters),
          .gradient = flat(Region::gradients),
          .velocity = flat(Region::optimizer),
          .second_moment = is_adam ? flat(Region::second_moments) : Variable{}};
}

OptimizerUpdate::~OptimizerUpdate() = default;

OptimizerUpdate::OptimizerUpdate(const Optimizer& optimizer, const Variables& variables,
                                 OptimizerSlice slice, Graph& graph)
    : optimizer_(optimizer), slice_(std::move(slice)) {
  const Tensor gradient = graph.read(slice_.gradient);
  const auto sum_over_parts = [&](Tensor own) {
    return sum_over_tensor_ranks(slice_.sum_over_slices(own), slice_.tensor_ranks,
                                 "gradient norms");
  };
  if (!is_plain(optimizer))
    segments_ = optimizer.groups.segments(variables, slice_.weights, optimizer.rate);
  if (!optimizer.has_trust_ratio()) {
    gradient_norm_ =
        pow(slice_.sum_over_stages(sum_over_parts(own_squares(slice_, variables, graph))), 0.5);
    return;
  }

  // LARS needs each parameter's g.g, g.w and w.w. The whole norm follows from the first of them, so
  // one reduction over the slices serves both.
  const DType dtype = gradient.dtype();
  Tensor own = graph.add(op::SegmentProducts{segments_}, {gradient, graph.read(slice_.weights)},
                         {{dtype, {std::ssize(segments_), 3}}})[0];
  if (slice_.tensor_ranks > 1) {
    std::vector<double> shares;
    for (const Variable* parameter : variables.in(Region::parameters))
      shares.push_back(parameter->split ? 1 : 1.0 / slice_.tensor_ranks);
    own = own * graph.constant({dtype, {std::ssize(segments_), 1}}, std::move(shares));
  }
  products_ = sum_over_parts(own);
  gradient_norm_ =
      pow(slice_.sum_over_stages(sum(products_ * graph.constant({dtype, {3}}, {1, 0, 0}))), 0.5);
}

void OptimizerUpdate::append(Tensor rate, Tensor commit, const Scheduler& scheduled) const {
  Graph& graph = *rate.graph;
  // Clipping multiplies the gradient by min(1, limit / (norm + 1e-6)), as in PyTorch's
  // clip_grad_norm_.
  const Tensor scale = optimizer_.clip_norm > 0
                           ? pow(at_least((gradient_norm_ + 1e-6) / optimizer_.clip_norm, 1), -1)
                           : affine(gradient_norm_, 0, 1);
  const Tensor gradient = graph.read(slice_.gradient);
  if (is_plain(optimizer_)) {
    return graph.update(op::SgdUpdate{optimizer_.momentum, optimizer_.weight_decay},
                        {commit, gradient, scale, rate}, {slice_.weights, slice_.velocity});
  }
  const Tensor decay = optimizer_.decay_schedule
                           ? scheduled("weight_decay", optimizer_.decay_schedule)
                           : graph.constant(rate.type(), {optimizer_.weight_decay});
  const auto correction = [&](const char* name, double momentum) {
    if (optimizer_.rule != OptimizerRule::adamw) return Tensor{};
    return scheduled(name, [=](int64_t step) { return 1 / (1 - std::pow(momentum, step + 1)); });
  };
  const Tensor waiting_share = optimizer_.groups.pretrained_scales.empty()
                                   ? Tensor{}
                                   : scheduled("waiting_share", optimizer_.waiting_share);
  graph.update(op::SegmentUpdate{.rule = kernel_rule(optimizer_),
                                 .momentum = optimizer_.momentum,
                                 .nesterov = optimizer_.nesterov,
                                 .trust = optimizer_.trust,
                                 .second_momentum = optimizer_.second_momentum,
                                 .epsilon = optimizer_.epsilon,
                                 .segments = segments_},
               {commit, gradient, scale, rate, decay, products_,
                correction("first_correction", optimizer_.momentum),
                correction("second_correction", optimizer_.second_momentum), waiting_share},
               {slice_.weights, slice_.velocity, slice_.second_moment});
}

// A moving average with a weight of 1 is an assignment that the commit flag guards.
void keep_unit_rows(const std::vector<Variable>& parameters, Tensor commit) {
  Graph& graph = *commit.graph;
  for (const Variable& rows : parameters)
    graph.update(op::MovingAverage{}, {commit, l2_normalize(graph.read(rows)), commit}, {rows});
}

}  // namespace passl
