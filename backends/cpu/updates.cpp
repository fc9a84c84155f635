#include <algorithm>

#include "backends/arithmetic.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/parallel.h"

namespace passl::cpu {

Kernel prepare(const op::SgdUpdate& op, const Operation& operation) {
  using Slot = op::SgdUpdate;
  return {[op, count = operation.outputs[Slot::weights].elements()](const Arguments& args) {
    if (*args.in<float>(Slot::commit) == 0) return;
    const arithmetic::Sgd sgd{static_cast<float>(op.momentum), static_cast<float>(op.weight_decay),
                              *args.in<float>(Slot::gradient_scale), *args.in<float>(Slot::rate)};
    const auto* gradient = args.in<float>(Slot::gradient);
    auto* weights = args.out<float>(Slot::weights);
    auto* velocity = args.out<float>(Slot::velocity);
    for_each_element(count, [=](int64_t i) { sgd.update(gradient[i], weights[i], velocity[i]); });
  }};
}

Kernel prepare(const op::MovingAverage& /*op*/, const Operation& operation) {
  using Slot = op::MovingAverage;
  return {[count = operation.outputs[Slot::average].elements()](const Arguments& args) {
    if (*args.in<float>(Slot::commit) == 0) return;
    const float weight = *args.in<float>(Slot::weight);
    const auto* source = args.in<float>(Slot::source);
    auto* average = args.out<float>(Slot::average);
    for_each_element(count, [=](int64_t i) {
      average[i] = arithmetic::moving_average(average[i], source[i], weight);
    });
  }};
}

Kernel prepare(const op::Enqueue& /*op*/, const Operation& operation) {
  using Slot = op::Enqueue;
  const int64_t rows = operation.inputs[Slot::rows].rows();
  const int64_t capacity = operation.outputs[Slot::queue].rows();
  const int64_t width = operation.outputs[Slot::queue].columns();
  return {[=](const Arguments& args) {
    if (*args.in<float>(Slot::commit) == 0) return;
    int64_t& position = *args.out<int64_t>(Slot::position);
    for (int64_t row = std::max<int64_t>(0, rows - capacity); row < rows; ++row) {
      std::copy_n(args.in<float>(Slot::rows) + row * width, width,
                  args.out<float>(Slot::queue) + (position + row) % capacity * width);
    }
    position = (position + rows) % capacity;
  }};
}

}  // namespace passl::cpu
