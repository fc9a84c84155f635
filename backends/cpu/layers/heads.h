#pragma once

// Copies one head of an attention between its tensors and a thread's panels.

#include <cmath>

#include "backends/cpu/panels.h"
#include "backends/cpu/staging.h"
#include "core/operations/tokens.h"
#include "core/runtime/backend.h"

namespace passl::cpu {

/// What op::Attention's kernel and its gradient's share.
struct HeadLayout {
  enum class Part : uint8_t { query, key, value };

  /// Where one head's tokens lie in a tensor.
  struct Tokens {
    Activations tensor;
    int64_t start;
    int64_t stride;
    bool rotates;
  };

  HeadLayout(const op::Attention& op, const Operation& operation)
      : dtype(Activations::type_of(operation.outputs[0])),
        sizes(op, operation),
        rows(round_up(sizes.tokens, kBlockRows)),
        width(round_up(sizes.head_width, kPanel)),
        scale(1 / std::sqrt(static_cast<float>(sizes.head_width))) {}

  /// These two locate a head in a tensor like qkv, and in one like y. Heads are numbered through
  /// the batch.
  Tokens tokens_of(std::byte* qkv, int64_t head, Part part) const {
    const int64_t token = head / sizes.heads * sizes.tokens;
    return {.tensor = {qkv, dtype},
            .start = (3 * token + static_cast<int64_t>(part)) * sizes.channels() +
                     head % sizes.heads * sizes.head_width,
            .stride = 3 * sizes.channels(),
            .rotates = part != Part::value};
  }
  Tokens tokens_of(std::byte* y, int64_t head) const {
    return {.tensor = {y, dtype},
            .start = head / sizes.heads * sizes.tokens * sizes.channels() +
                     head % sizes.heads * sizes.head_width,
            .stride = sizes.channels(),
            .rotates = false};
  }

  /// Rotates a token's channels if that applies: forwards with a `sense` of 1, and backwards with
  /// -1.
  void rotate(const Arguments& args, int64_t token, float sense, float* line) const {
    const int64_t position = token - (sizes.tokens - sizes.rotated);
    if (position < 0 || token >= sizes.tokens) return;
    const int64_t half = sizes.head_width / 2;
    const float* cosines = args.in<float>(op::Attention::cosines) + position * half;
    const float* sines = args.in<float>(op::Attention::sines) + position * half;
    vector_for(half, [=](int64_t i) {
      const float a = line[i];
      const float b = line[half + i];
      line[i] = a * cosines[i] - b * (sense * sines[i]);
      line[half + i] = b * cosines[i] + a * (sense * sines[i]);
    });
  }

  /// Copies `count` tokens from number `first` on, padded with zeros. `line` is scratch for one.
  template <int N>
  void gather(const Arguments& args, const Tokens& from, int64_t first, int64_t count, float* line,
              const Panels& to) const {
    constexpr int64_t kTokensAhead = 8;
    for (int64_t token = first; token < first + count; ++token) {
      const int64_t present = token < sizes.tokens ? sizes.head_width : 0;
      for (int64_t c = 0; c < width; c += N) {
        from.tensor.prefetch(from.start + (token + kTokensAhead) * from.stride + c);
        store(line + c, from.tensor.read<N>(from.start + token * from.stride + c, present - c));
      }
      if (from.rotates) rotate(args, token, 1, line);
      for (int64_t c = 0; c < width; c += N) store(to.at(token - first, c), load<N>(line + c));
    }
  }

  /// Undoes `gather`.
  template <int N>
  void scatter(const Arguments& args, const Panels& from, int64_t first, int64_t count, float* line,
               const Tokens& to) const {
    for (int64_t token = first; token < first + count; ++token) {
      for (int64_t c = 0; c < width; c += N) store(line + c, load<N>(from.at(token - first, c)));
      if (to.rotates) rotate(args, token, -1, line);
      for (int64_t c = 0; c < sizes.head_width; c += N)
        to.tensor.write<N>(to.start + token * to.stride + c, load<N>(line + c),
                           sizes.head_width - c);
    }
  }

  /// Transposes from[height, length], both multiples of kPanel, and multiplies it by `factor`.
  template <int N>
  static void transpose(const Panels& from, int64_t height, int64_t length, float factor,
                        const Panels& to) {
    for (int64_t r = 0; r < height; r += N) {
      for (int64_t c = 0; c < length; c += N) {
        transpose_square<N>(
            [&](int i) { return load<N>(from.at(r + i, c)) * factor; },
            [&](int j, const Vector<N>& column) { store(to.at(c + j, r), column); });
      }
    }
  }

  DType dtype;
  op::AttentionSizes sizes;
  int64_t rows;   // the tokens, padded
  int64_t width;  // a head's channels, padded
  float scale;    // of the scores
};

}  // namespace passl::cpu
