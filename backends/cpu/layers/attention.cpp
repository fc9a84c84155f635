// The CPU kernel of op::Attention. A task takes one head of one image, and a strip of its queries
// at a time. Scores are held with a row for each key and a column for each query, so the softmax
// runs down the lanes of vectors and never across them.

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/arithmetic/scalar.h"
#include "backends/cpu/convolution/panels.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/layers/staging.h"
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
/// largest), and writes the reciprocals of the columns' sums.
template <int N>
void exponentiate_columns(float* scores, int64_t keys, float* reciprocals) {
  using V = Vector<N>;
  std::array<float, kPanel> largest;
  for (int64_t lane = 0; lane < kPanel; lane += N) {
    store(&largest[lane], fold_rows<N>(scores + lane, keys, load<N>(scores + lane),
                                       [](const V& a, const V& b) { return a > b ? a : b; }));
  }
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

class AttentionPass {
 public:
  AttentionPass(const op::Attention& op, const Operation& operation)
      : dtype_(Activations::type_of(operation.outputs[0])),
        sizes_(op, operation),
        rows_(round_up(sizes_.tokens, kBlockRows)),
        width_(round_up(sizes_.head_width, kPanel)),
        strips_(ceil_div(sizes_.tokens, kColumnsPerTask)),
        shares_(std::min(strips_,
                         ceil_div(int64_t{4} * cpu_thread_count(), sizes_.images * sizes_.heads))),
        workers_(sizes_.images * sizes_.heads * shares_, HeadMemory::floats(rows_, width_)) {}

  size_t workspace_bytes() const { return workers_.bytes(); }

  void operator()(const Arguments& args) const {
    workers_.run(args.workspace, [&](auto lanes, int64_t task, float* scratch) {
      const HeadMemory memory(scratch, rows_, width_);
      const Head head{.image = task / shares_ / sizes_.heads,
                      .channel = task / shares_ % sizes_.heads * sizes_.head_width};
      gather<lanes>(args, head, Part::key, 0, rows_, memory.line, memory.keys);
      gather<lanes>(args, head, Part::value, 0, rows_, memory.line, memory.values);
      for (int64_t strip = task % shares_; strip < strips_; strip += shares_)
        attend<lanes>(args, head, strip * kColumnsPerTask, memory);
    });
  }

 private:
  enum class Part : uint8_t { query, key, value };
  struct Head {
    int64_t image;
    int64_t channel;  // its first
  };

  void rotate(const Arguments& args, int64_t position, float* line) const {
    const int64_t half = sizes_.head_width / 2;
    const float* cosines = args.in<float>(op::Attention::cosines) + position * half;
    const float* sines = args.in<float>(op::Attention::sines) + position * half;
    vector_for(half, [=](int64_t i) {
      const float a = line[i];
      const float b = line[half + i];
      line[i] = a * cosines[i] - b * sines[i];
      line[half + i] = b * cosines[i] + a * sines[i];
    });
  }

  /// Copies one part of `count` tokens, rotated where that applies and padded with zeros.
  template <int N>
  void gather(const Arguments& args, Head head, Part part, int64_t first, int64_t count,
              float* line, const Panels& to) const {
    constexpr int64_t kTokensAhead = 8;
    const Activations qkv(args.inputs[op::Attention::qkv], dtype_);
    const int64_t stride = 3 * sizes_.channels();
    const int64_t start = head.image * sizes_.tokens * stride +
                          static_cast<int64_t>(part) * sizes_.channels() + head.channel;
    for (int64_t token = first; token < first + count; ++token) {
      const int64_t present = token < sizes_.tokens ? sizes_.head_width : 0;
      for (int64_t c = 0; c < width_; c += N) {
        qkv.prefetch(start + (token + kTokensAhead) * stride + c);
        store(line + c, qkv.read<N>(start + token * stride + c, present - c));
      }
      const int64_t position = token - (sizes_.tokens - sizes_.rotated);
      if (part != Part::value && present > 0 && position >= 0) rotate(args, position, line);
      for (int64_t c = 0; c < width_; c += N) store(to.at(token - first, c), load<N>(line + c));
    }
  }

  /// Computes the results of the strip of queries that starts at token `first`.
  template <int N>
  void attend(const Arguments& args, Head head, int64_t first, const HeadMemory& memory) const {
    const int64_t count = std::min(kColumnsPerTask, sizes_.tokens - first);
    const Columns columns{.first = 0, .end = round_up(count, kPanel)};
    const float scale = 1 / std::sqrt(static_cast<float>(sizes_.head_width));
    gather<N>(args, head, Part::query, first, columns.end, memory.line, memory.queries);
    for (int64_t q = 0; q < columns.end; q += N) {
      for (int64_t c = 0; c < width_; c += N) {
        transpose_square<N>([&](int i) { return load<N>(memory.queries.at(q + i, c)) * scale; },
                            [&](int j, const Vector<N>& channel) {
                              store(memory.transposed.at(c + j, q), channel);
                            });
      }
    }

    multiply<N>(memory.keys, memory.transposed, memory.scores, rows_, width_, columns);
    for (int64_t q = 0; q < columns.end; q += kPanel)
      exponentiate_columns<N>(memory.scores.at(0, q), sizes_.tokens, memory.reciprocals + q);
    multiply_transposed<float, N>(memory.values, memory.scores, memory.transposed, width_,
                                  sizes_.tokens, columns, false);

    const Activations y(args.outputs[0], dtype_);
    const int64_t start = (head.image * sizes_.tokens + first) * sizes_.channels() + head.channel;
    for (int64_t q = 0; q < count; q += N) {
      const Vector<N> reciprocals = load<N>(memory.reciprocals + q);
      for (int64_t c = 0; c < sizes_.head_width; c += N) {
        transpose_square<N>(
            [&](int i) { return load<N>(memory.transposed.at(c + i, q)) * reciprocals; },
            [&](int j, const Vector<N>& token) {
              if (q + j < count)
                y.write<N>(start + (q + j) * sizes_.channels() + c, token, sizes_.head_width - c);
            });
      }
    }
  }

  DType dtype_;
  op::AttentionSizes sizes_;
  int64_t rows_;
  int64_t width_;
  int64_t strips_;
  int64_t shares_;  // the tasks for each head: more than one only if there are few heads in all
  Workers workers_;
};

}  // namespace

Kernel prepare(const op::Attention& op, const Operation& operation) {
  return as_kernel(AttentionPass(op, operation));
}

}  // namespace passl::cpu
