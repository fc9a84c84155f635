// The CPU kernel of op::Attention. A task takes one head of one image, and a strip of its queries
// at a time. Scores are held with a row for each key and a column for each query, so the softmax
// runs down the lanes of vectors and never across them.

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/arithmetic/scalar.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/layers/heads.h"
#include "backends/cpu/panels.h"
#include "core/operations/tokens.h"

namespace passl::cpu {
namespace {

/// Combines `start` and the rows of scores[keys, kPanel], for one vector of columns. It keeps
/// several partial results, so that no step has to wait for the one before it.
template <int N, class Combine>
Vector<N> fold_rows(const float* scores, int64_t keys, const Vector<N>& start,
                    const Combine& combine) {
  constexpr int kWays = 4;
  std::array<Vector<N>, kWays> parts{start, start, start, start};
  int64_t key = 0;
  for (; key + kWays <= keys; key += kWays) {
#pragma GCC unroll 4
    for (int i = 0; i < kWays; ++i)
      parts[i] = combine(parts[i], load<N>(scores + (key + i) * kPanel));
  }
  for (; key < keys; ++key) parts[0] = combine(parts[0], load<N>(scores + key * kPanel));
  return combine(combine(parts[0], parts[1]), combine(parts[2], parts[3]));
}

/// Replaces each of the kPanel columns of scores[keys, kPanel] with e^(score - the column's
/// largest), and writes the largest ones and the reciprocals of the columns' sums.
template <int N>
void exponentiate_columns(float* scores, int64_t keys, float* peaks, float* reciprocals) {
  using V = Vector<N>;
  std::array<float, kPanel> largest;
  for (int64_t lane = 0; lane < kPanel; lane += N) {
    store(&largest[lane], fold_rows<N>(scores + lane, keys, load<N>(scores + lane),
                                       [](const V& a, const V& b) { return a > b ? a : b; }));
  }
  std::ranges::copy(largest, peaks);
  for (float* row = scores; row < scores + keys * kPanel; row += kPanel) {
    vector_for(kPanel, [row, &largest](int64_t i) {
      row[i] = arithmetic::exponential(row[i] - largest[i]);
    });
  }
  for (int64_t lane = 0; lane < kPanel; lane += N) {
    store(reciprocals + lane,
          1 / fold_rows<N>(scores + lane, keys, V{}, [](const V& a, const V& b) { return a + b; }));
  }
}

/// One thread's copies of a head. `rows` is the number of tokens and `width` that of the head's
/// channels, both padded.
struct HeadMemory {
  HeadMemory(float* scratch, int64_t rows, int64_t width)
      : keys{scratch, rows * kPanel},
        values{keys.data + rows * width, rows * kPanel},
        scores{values.data + rows * width, rows * kPanel},
        queries{scores.data + rows * kColumnsPerTask, kColumnsPerTask * kPanel},
        transposed{queries.data + kColumnsPerTask * width, width * kPanel},
        reciprocals(transposed.data + width * kColumnsPerTask),
        line(reciprocals + kColumnsPerTask) {}

  static int64_t floats(int64_t rows, int64_t width) {
    return 2 * rows * width + (rows + 2 * width + 1) * kColumnsPerTask + width;
  }

  Panels keys;         // [rows, width]
  Panels values;       // [rows, width]
  Panels scores;       // [rows, kColumnsPerTask]
  Panels queries;      // [kColumnsPerTask, width]
  Panels transposed;   // [width, kColumnsPerTask]: the queries, and later their results
  float* reciprocals;  // [kColumnsPerTask]
  float* line;         // [width]
};

class AttentionPass : HeadLayout {
 public:
  AttentionPass(const op::Attention& op, const Operation& operation)
      : HeadLayout(op, operation),
        strips_(ceil_div(sizes.tokens, kColumnsPerTask)),
        shares_(std::min(strips_,
                         ceil_div(int64_t{4} * cpu_thread_count(), sizes.images * sizes.heads))),
        workers_(sizes.images * sizes.heads * shares_, HeadMemory::floats(rows, width)) {}

  size_t workspace_bytes() const { return workers_.bytes(); }

  void operator()(const Arguments& args) const {
    workers_.run(args.workspace, [&](auto lanes, int64_t task, float* scratch) {
      const HeadMemory memory(scratch, rows, width);
      const int64_t head = task / shares_;
      std::byte* const qkv = args.inputs[op::Attention::qkv];
      gather<lanes>(args, tokens_of(qkv, head, Part::key), 0, rows, memory.line, memory.keys);
      gather<lanes>(args, tokens_of(qkv, head, Part::value), 0, rows, memory.line, memory.values);
      for (int64_t strip = task % shares_; strip < strips_; strip += shares_)
        attend<lanes>(args, head, strip * kColumnsPerTask, memory);
    });
  }

 private:
  /// Computes the results of the strip of queries that starts at token `first`.
  template <int N>
  void attend(const Arguments& args, int64_t head, int64_t first, const HeadMemory& memory) const {
    const int64_t count = std::min(kColumnsPerTask, sizes.tokens - first);
    const Columns columns{.first = 0, .end = round_up(count, kPanel)};
    gather<N>(args, tokens_of(args.inputs[op::Attention::qkv], head, Part::query), first,
              columns.end, memory.line, memory.queries);
    transpose<N>(memory.queries, columns.end, width, scale, memory.transposed);

    multiply<N>(memory.keys, memory.transposed, memory.scores, rows, width, columns);
    std::array<float, kColumnsPerTask> largest;
    for (int64_t q = 0; q < columns.end; q += kPanel)
      exponentiate_columns<N>(memory.scores.at(0, q), sizes.tokens, &largest[q],
                              memory.reciprocals + q);
    multiply_transposed<N>(memory.values, memory.scores, memory.transposed, width, sizes.tokens,
                           columns, false);
    if (auto* log_sums = args.out<float>(op::Attention::log_sums)) {
      for (int64_t q = 0; q < count; ++q)
        log_sums[head * sizes.tokens + first + q] = largest[q] - std::log(memory.reciprocals[q]);
    }

    const Tokens y = tokens_of(args.outputs[op::Attention::y], head);
    for (int64_t q = 0; q < count; q += N) {
      const Vector<N> reciprocals = load<N>(memory.reciprocals + q);
      for (int64_t c = 0; c < sizes.head_width; c += N) {
        transpose_square<N>(
            [&](int i) { return load<N>(memory.transposed.at(c + i, q)) * reciprocals; },
            [&](int j, const Vector<N>& token) {
              if (q + j < count)
                y.tensor.write<N>(y.start + (first + q + j) * y.stride + c, token,
                                  sizes.head_width - c);
            });
      }
    }
  }

  int64_t strips_;
  int64_t shares_;  // the tasks for each head: more than one only if there are few heads in all
  Workers workers_;
};

}  // namespace

Kernel prepare(const op::Attention& op, const Operation& operation) {
  return as_kernel(AttentionPass(op, operation));
}

}  // namespace passl::cpu
