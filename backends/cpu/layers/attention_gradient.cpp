// The CPU kernel of op::AttentionGrad. A task takes one head of one image, and a strip of its
// queries at a time. As in the forward pass, scores have a row for each key and a column for each
// query.
#include <algorithm>
#include <array>

#include "backends/arithmetic/scalar.h"
#include "backends/backends.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/layers/heads.h"

namespace passl::cpu {
namespace {

/// One thread's copies of a head, and its sums.
struct HeadGradientMemory {
  HeadGradientMemory(float* scratch, int64_t rows, int64_t width) : line(scratch) {
    scratch += width;
    const auto take = [&](int64_t height, int64_t length) {
      return Panels{std::exchange(scratch, scratch + height * length), height * kPanel};
    };
    for (Panels* panels : {&keys, &values, &dkeys, &dvalues}) *panels = take(rows, width);
    for (Panels* panels : {&weights, &dscores}) *panels = take(rows, kColumnsPerTask);
    for (Panels* panels : {&queries, &dy}) *panels = take(kColumnsPerTask, width);
    transposed = take(width, kColumnsPerTask);
  }

  static int64_t floats(int64_t rows, int64_t width) {
    return width + 4 * rows * width + (2 * rows + 3 * width) * kColumnsPerTask;
  }

  float* line;
  Panels keys{}, values{}, dkeys{}, dvalues{};
  Panels weights{}, dscores{};
  Panels queries{}, dy{};
  Panels transposed{};  // the queries, then dy, and then the queries' gradient
};

class AttentionGradientPass : HeadLayout {
  using Slot = op::AttentionGrad;

 public:
  AttentionGradientPass(const op::AttentionGrad& op, const Operation& operation)
      : HeadLayout(op.attention, operation),
        workers_(sizes.images * sizes.heads, HeadGradientMemory::floats(rows, width)) {}

  size_t workspace_bytes() const { return workers_.bytes(); }

  void operator()(const Arguments& args) const {
    workers_.run(args.workspace, [&](auto lanes, int64_t head, float* scratch) {
      const HeadGradientMemory memory(scratch, rows, width);
      std::byte* const qkv = args.inputs[Slot::qkv];
      gather<lanes>(args, tokens_of(qkv, head, Part::key), 0, rows, memory.line, memory.keys);
      gather<lanes>(args, tokens_of(qkv, head, Part::value), 0, rows, memory.line, memory.values);
      for (int64_t first = 0; first < sizes.tokens; first += kColumnsPerTask)
        pass_strip_back<lanes>(args, head, first, memory);
      scatter<lanes>(args, memory.dkeys, 0, sizes.tokens, memory.line,
                     tokens_of(args.outputs[0], head, Part::key));
      scatter<lanes>(args, memory.dvalues, 0, sizes.tokens, memory.line,
                     tokens_of(args.outputs[0], head, Part::value));
    });
  }

 private:
  /// Writes the gradient of a strip of queries, and adds to those of all keys and values.
  template <int N>
  void pass_strip_back(const Arguments& args, int64_t head, int64_t first,
                       const HeadGradientMemory& memory) const {
    const int64_t count = std::min(kColumnsPerTask, sizes.tokens - first);
    const Columns strip{.first = 0, .end = round_up(count, kPanel)};
    gather<N>(args, tokens_of(args.inputs[Slot::qkv], head, Part::query), first, strip.end,
              memory.line, memory.queries);
    transpose<N>(memory.queries, strip.end, width, scale, memory.transposed);
    multiply<N>(memory.keys, memory.transposed, memory.weights, rows, width, strip);
    gather<N>(args, tokens_of(args.inputs[Slot::dy], head), first, strip.end, memory.line,
              memory.dy);
    transpose<N>(memory.dy, strip.end, width, 1, memory.transposed);
    multiply<N>(memory.values, memory.transposed, memory.dscores, rows, width, strip);
    pass_softmax_back<N>(args, head, first, count, memory);

    const Columns channels{.first = 0, .end = width};
    multiply<N>(memory.weights, memory.dy, memory.dvalues, rows, strip.end, channels, first > 0);
    multiply<N>(memory.dscores, memory.queries, memory.dkeys, rows, strip.end, channels, first > 0);
    multiply_transposed<N>(memory.keys, memory.dscores, memory.transposed, width, sizes.tokens,
                           strip, false);
    transpose<N>(memory.transposed, width, strip.end, 1, memory.queries);
    scatter<N>(args, memory.queries, first, count, memory.line,
               tokens_of(args.outputs[0], head, Part::query));
  }

  /// Turns the scores into the softmax's weights, and the weights' gradient into that of the
  /// unscaled scores. A query of the padding has no dy, so it adds nothing.
  template <int N>
  void pass_softmax_back(const Arguments& args, int64_t head, int64_t first, int64_t count,
                         const HeadGradientMemory& memory) const {
    const Tokens y = tokens_of(args.inputs[Slot::y], head);
    for (int64_t panel = 0; panel < count; panel += kPanel) {
      std::array<float, kPanel> log_sums{};
      std::array<float, kPanel> expected{};  // the weights' gradient, averaged with those weights
      for (int64_t q = panel; q < std::min(count, panel + kPanel); ++q) {
        Vector<N> sums{};
        for (int64_t c = 0; c < sizes.head_width; c += N)
          sums += y.tensor.read<N>(y.start + (first + q) * y.stride + c, sizes.head_width - c) *
                  load<N>(memory.dy.at(q, c));
        expected[q - panel] = sum_of_lanes<N>(sums);
        log_sums[q - panel] = args.in<float>(Slot::log_sums)[head * sizes.tokens + first + q];
      }
      for (int64_t key = 0; key < sizes.tokens; ++key) {
        vector_for(kPanel, [&, weights = memory.weights.at(key, panel),
                            dscores = memory.dscores.at(key, panel), factor = scale](int64_t i) {
          const float weight = arithmetic::exponential(weights[i] - log_sums[i]);
          weights[i] = weight;
          dscores[i] = weight * (dscores[i] - expected[i]) * factor;
        });
      }
    }
  }

  Workers workers_;
};

}  // namespace

Kernel prepare(const op::AttentionGrad& op, const Operation& operation) {
  return as_kernel(AttentionGradientPass(op, operation));
}

}  // namespace passl::cpu
