// The CPU kernels of the optimisers, the moving average and the queue.

#include "backends/arithmetic/updates.h"

#include <algorithm>
#include <array>

#include "backends/arithmetic/segment_chunks.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/parallel.h"
#include "core/operations/updates.h"

namespace passl::cpu {

Kernel prepare(const op::SgdUpdate& op, const Operation& operation) {
  using Slot = op::SgdUpdate;
  return {[op, count = operation.outputs[Slot::weights].elements()](const Arguments& args) {
    if (*args.in<float>(Slot::commit) == 0) return;
    const arithmetic::Sgd sgd{.momentum = static_cast<float>(op.momentum),
                              .weight_decay = static_cast<float>(op.weight_decay),
                              .gradient_scale = *args.in<float>(Slot::gradient_scale),
                              .rate = *args.in<float>(Slot::rate)};
    const auto* gradient = args.in<float>(Slot::gradient);
    auto* weights = args.out<float>(Slot::weights);
    auto* velocity = args.out<float>(Slot::velocity);
    for_each_element(count, [=](int64_t i) { sgd.update(gradient[i], weights[i], velocity[i]); });
  }};
}

Kernel prepare(const op::SegmentProducts& op, const Operation& /*operation*/) {
  const SegmentChunks cut(op.segments, kTaskElements);
  return {[cut](const Arguments& args) {
            auto* partials = args.scratch<double>();
            parallel_for(std::ssize(cut.chunks), [&](int64_t k) {
              const auto* gradient = args.in<float>(0);
              const auto* weights = args.in<float>(1);
              double gg = 0;
              double gw = 0;
              double ww = 0;
#pragma omp simd reduction(+ : gg, gw, ww)
              for (int64_t i = cut.chunks[k].begin; i < cut.chunks[k].end; ++i) {
                const double g = gradient[i];
                const double w = weights[i];
                gg += g * g;
                gw += g * w;
                ww += w * w;
              }
              std::ranges::copy(std::array{gg, gw, ww}, partials + 3 * k);
            });
            for (size_t result = 0; result < 3 * (cut.firsts.size() - 1); ++result) {
              double total = 0;
              for (int64_t k = cut.firsts[result / 3]; k < cut.firsts[result / 3 + 1]; ++k) {
                total += partials[3 * k + result % 3];
              }
              args.out<float>()[result] = static_cast<float>(total);
            }
          },
          3 * cut.chunks.size() * sizeof(double)};
}

Kernel prepare(const op::SegmentUpdate& op, const Operation& /*operation*/) {
  using Slot = op::SegmentUpdate;
  return {[op, chunks = SegmentChunks(op.segments, kTaskElements).chunks](const Arguments& args) {
    if (*args.in<float>(Slot::commit) == 0) return;
    const arithmetic::UpdateRule rule = rule_of(op, args);
    parallel_for(std::ssize(chunks), [&](int64_t k) {
      const auto& [begin, end, segment] = chunks[k];
      const auto* gradient = args.in<float>(Slot::gradient) + begin;
      auto* weights = args.out<float>(Slot::weights) + begin;
      auto* velocity = args.out<float>(Slot::velocity) + begin;
      if (op.rule == Slot::adamw) {
        const arithmetic::AdamStep step(rule, segment);
        auto* second = args.out<float>(Slot::second_moment) + begin;
        vector_for(end - begin, [=](int64_t i) {
          step.update(gradient[i], weights[i], velocity[i], second[i]);
        });
      } else {
        const arithmetic::MomentumStep step(rule, segment);
        vector_for(end - begin,
                   [=](int64_t i) { step.update(gradient[i], weights[i], velocity[i]); });
      }
    });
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
