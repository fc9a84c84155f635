#include <algorithm>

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
