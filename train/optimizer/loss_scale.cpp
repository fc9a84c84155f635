#include "train/optimizer/loss_scale.h"

#include "core/operations/elementwise.h"
#include "core/operations/updates.h"
#include "core/ops.h"

namespace passl {
namespace {

constexpr double kInitialScale = 0x1p8;
constexpr double kMinScale = 0x1p-10;
constexpr double kMaxScale = 0x1p24;

/// The scale halves when the scaled gradient's norm is over this. No element is larger than the
/// norm, and fp16 ends just below 2^16.
constexpr double kHighNorm = 0x1p15;
/// The scale doubles after kQuietSteps consecutive steps with a scaled norm of at most this.
constexpr double kLowNorm = 0x1p13;
constexpr double kQuietSteps = 50;
constexpr double kFactorAfterOverflow = 1.0 / 16;

Tensor negation(Tensor flag) { return affine(flag, -1, 1); }

Tensor clamp(Tensor x, double least, double most) {
  return at_least(at_least(x, least) * -1.0, -most) * -1.0;
}

}  // namespace

LossScale::LossScale(Trace& trace)
    : scale_(trace.variables.declare("loss_scale", {trace.master, {}}, Region::loss_scale,
                                     {Init::constant, kInitialScale})),
      quiet_steps_(trace.variables.declare("loss_scale.quiet_steps", {trace.master, {}},
                                           Region::loss_scale)) {}

std::unique_ptr<Graph> LossScale::unscaling(const Variable& gradient) const {
  auto graph = std::make_unique<Graph>();
  graph->update(op::Binary{op::Binary::multiply},
                {graph->read(gradient), pow(graph->read(scale_), -1)}, {gradient});
  return graph;
}

// A graph has no branches, so each condition is a scalar that is 0 or 1. The norm may be NaN, and
// is therefore only compared, never multiplied into the result.
std::unique_ptr<Graph> LossScale::adaptation(const Variable& loss, const Variable& gradient_norm,
                                             const Variable& commit) const {
  auto graph = std::make_unique<Graph>();
  const Tensor scale = graph->read(scale_);
  const Tensor committed = graph->read(commit);
  const Tensor scaled_norm = graph->read(gradient_norm) * scale;

  const Tensor is_high = committed * above(scaled_norm, kHighNorm);
  const Tensor is_low = committed * negation(above(scaled_norm, kLowNorm));
  const Tensor quiet_steps = (graph->read(quiet_steps_) + 1) * is_low;
  const Tensor grows = above(quiet_steps, kQuietSteps - 1);
  const Tensor factor =
      affine(committed, 1 - kFactorAfterOverflow, kFactorAfterOverflow) + grows - is_high * 0.5;
  const Tensor next_scale = clamp(scale * factor, kMinScale, kMaxScale);

  // A batch whose loss is not finite says nothing about the scale, and leaves no trace here either.
  const Tensor is_informative = is_finite(graph->read(loss));
  const auto assign = [&](const Variable& variable, Tensor value) {
    graph->update(op::MovingAverage{}, {is_informative, value, is_informative}, {variable});
  };
  assign(scale_, next_scale);
  assign(quiet_steps_, quiet_steps * negation(grows));
  return graph;
}

}  // namespace passl
