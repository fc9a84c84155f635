// The reference definitions of the optimisers, the moving average and the queue.

#include "core/operations/updates.h"

#include <algorithm>
#include <cmath>

#include "backends/reference/operations.h"

namespace passl::reference {

void run(const op::SgdUpdate& op, const Call& call) {
  using Slot = op::SgdUpdate;
  if (call.in(Slot::commit)[0] == 0) return;
  const auto gradient = call.in(Slot::gradient);
  const double scale = call.in(Slot::gradient_scale)[0];
  const double rate = call.in(Slot::rate)[0];
  const auto weights = call.out(Slot::weights);
  const auto velocity = call.out(Slot::velocity);
  for (size_t i = 0; i < weights.size(); ++i) {
    velocity[i] = op.momentum * velocity[i] + gradient[i] * scale + op.weight_decay * weights[i];
    weights[i] -= rate * velocity[i];
  }
}

void run(const op::SegmentProducts& op, const Call& call) {
  const auto gradient = call.in(0);
  const auto weights = call.in(1);
  const auto products = call.out();
  std::ranges::fill(products, 0);
  int64_t i = 0;
  for (size_t segment = 0; segment < op.segments.size(); ++segment) {
    for (; i < op.segments[segment].end; ++i) {
      products[3 * segment] += gradient[i] * gradient[i];
      products[3 * segment + 1] += gradient[i] * weights[i];
      products[3 * segment + 2] += weights[i] * weights[i];
    }
  }
}

namespace {

/// Returns the trust ratio of a segment. `products` holds that segment's g.g, g.w and w.w.
double trust_ratio(const op::SegmentUpdate& op, std::span<const double> products, double scale,
                   double decay, double rate) {
  const double weight = std::sqrt(products[2]);
  const double gradient = scale * std::sqrt(products[0]);
  if (op.rule != op::SegmentUpdate::lars) {
    if (gradient == 0 && op.rule != op::SegmentUpdate::original_lars) return 0;
    if (!(weight > 0 && gradient > 0)) return 1;
    const double ratio = op.trust * weight / (gradient + decay * weight + op.epsilon);
    if (op.rule != op::SegmentUpdate::clipped_larc) return ratio;
    return ratio < rate ? ratio / rate : 1;
  }
  const double squares =
      gradient * gradient + 2 * scale * decay * products[1] + decay * decay * products[2];
  return weight > 0 && squares > 0 ? op.trust * weight / std::sqrt(squares) : 1;
}

}  // namespace

void run(const op::SegmentUpdate& op, const Call& call) {
  using Slot = op::SegmentUpdate;
  if (call.in(Slot::commit)[0] == 0) return;
  const double scale = call.in(Slot::gradient_scale)[0];
  int64_t i = 0;
  for (size_t index = 0; index < op.segments.size(); ++index) {
    const op::Segment& segment = op.segments[index];
    const double rate = (segment.rate.factor * call.in(Slot::rate)[0] + segment.rate.offset) *
                        (segment.waits ? call.in(Slot::waiting_share)[0] : 1);
    const double decay = segment.decay.factor * call.in(Slot::decay)[0] + segment.decay.offset;
    const bool is_adapted = segment.is_adapted && op.rule != Slot::sgd && op.rule != Slot::adamw;
    const double ratio = is_adapted ? trust_ratio(op, call.in(Slot::products).subspan(3 * index, 3),
                                                  scale, decay, rate)
                                    : 1;
    const double inner_rate = op.rule == Slot::original_lars ? rate : 1;
    const double outer_rate = op.rule == Slot::original_lars ? 1 : rate;
    const auto gradient = call.in(Slot::gradient);
    const auto weights = call.out(Slot::weights);
    const auto velocity = call.out(Slot::velocity);
    const auto second = call.out(Slot::second_moment);
    for (; i < segment.end; ++i) {
      const double g = gradient[i] * scale;
      if (op.rule == Slot::adamw) {
        velocity[i] = op.momentum * velocity[i] + (1 - op.momentum) * g;
        second[i] = op.second_momentum * second[i] + (1 - op.second_momentum) * g * g;
        const double mean = velocity[i] * call.in(Slot::first_correction)[0];
        const double size = std::sqrt(second[i] * call.in(Slot::second_correction)[0]);
        weights[i] -= rate * (decay * weights[i] + mean / (size + op.epsilon));
        continue;
      }
      const double change = inner_rate * ratio * (g + decay * weights[i]);
      velocity[i] = op.momentum * velocity[i] + change;
      weights[i] -= outer_rate * (op.nesterov ? change + op.momentum * velocity[i] : velocity[i]);
    }
  }
}

void run(const op::MovingAverage& /*op*/, const Call& call) {
  using Slot = op::MovingAverage;
  if (call.in(Slot::commit)[0] == 0) return;
  const auto source = call.in(Slot::source);
  const double weight = call.in(Slot::weight)[0];
  const auto average = call.out(Slot::average);
  for (size_t i = 0; i < average.size(); ++i) average[i] += (source[i] - average[i]) * weight;
}

void run(const op::Enqueue& /*op*/, const Call& call) {
  using Slot = op::Enqueue;
  if (call.in(Slot::commit)[0] == 0) return;
  const auto rows = call.in(Slot::rows);
  const auto queue = call.out(Slot::queue);
  int64_t& position = call.out<int64_t>(Slot::position)[0];
  const size_t width = call.out_type(Slot::queue).columns();
  for (size_t start = 0; start < rows.size(); start += width) {
    std::ranges::copy(rows.subspan(start, width), &queue[position * width]);
    position = (position + 1) % call.out_type(Slot::queue).rows();
  }
}

}  // namespace passl::reference
