#pragma once

// Operations on each image's sequence of tokens. A tensor [N, ..., C] counts as N sequences of
// tokens with C channels, so a feature map is a sequence in row-major order.

#include <cstdint>

#include "core/operations/operation.h"

namespace passl::op {

/// x[N, ..., C], prefix[..., C], positions[..., C] -> y[N, ..., C]. Puts the rows of `prefix`
/// before each image's tokens, takes as many tokens as y holds from number `first` on, and adds a
/// row of `positions` to each:
///
///   y[n, t] = concatenate(prefix, x[n])[first + t] + positions[t]
///
/// `prefix` and `positions` are in the master type, and only the sum is rounded to the type of x.
/// Tokens before the first and after the last count as zeros, so the operation is its own gradient.
struct SpliceTokens {
  enum Input : uint8_t { x, prefix /* optional */, positions /* optional */ };
  int64_t first = 0;

  static constexpr std::string_view kName = "SpliceTokens";
  static constexpr BatchUse kBatchUse = BatchUse::per_image;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

/// Counts the tokens of one image in each operand of a SpliceTokens.
struct SpliceSizes {
  explicit SpliceSizes(const Operation& operation)
      : images(operation.outputs[0].shape[0]),
        channels(operation.outputs[0].columns()),
        prefix(operation.inputs[SpliceTokens::prefix].present()
                   ? operation.inputs[SpliceTokens::prefix].rows()
                   : 0),
        given(operation.inputs[SpliceTokens::x].rows() / images),
        taken(operation.outputs[0].rows() / images) {}

  int64_t images;
  int64_t channels;
  int64_t prefix;
  int64_t given;  // in x
  int64_t taken;  // in y
};

/// x[N, ..., C], places[N, K] -> y[N, K, C], where y[n, k] = x[n, places[n, k]]. If it `scatters`,
/// it goes the other way: y[n, places[n, k]] = x[n, k], and the other tokens of y are zeros. Each
/// way is the other's gradient. An image's places must differ, and are in the master type.
struct SelectTokens {
  enum Input : uint8_t { x, places };

  bool scatters = false;

  static constexpr std::string_view kName = "SelectTokens";
  static constexpr BatchUse kBatchUse = BatchUse::per_image;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

/// The sizes of a SelectTokens.
struct SelectionSizes {
  SelectionSizes(const SelectTokens& op, const Operation& operation)
      : images(operation.outputs[0].shape[0]),
        channels(operation.outputs[0].columns()),
        selected(operation.inputs[SelectTokens::places].columns()),
        tokens((op.scatters ? operation.outputs[0] : operation.inputs[0]).rows() / images) {}

  int64_t images;
  int64_t channels;
  int64_t selected;  // of each image
  int64_t tokens;    // that those are among
};

/// qkv[N, T, 3C] -> y[N, T, C]: self-attention. A token's 3C values are its query, key and value,
/// and each of those is `heads` runs of D = C / heads channels. For each image and head,
///
///   y = softmax(queries * transpose(keys) / sqrt(D)) * values
///
/// With cosines[R, D / 2] and sines[R, D / 2], in the master type, the queries and keys of the last
/// R tokens are rotated first. Channels a = i and b = i + D / 2 of each head become a * cosine[i] -
/// b * sine[i] and b * cosine[i] + a * sine[i].
///
/// Sums and the softmax are in the master type. A back end may round the rotated queries and keys,
/// and the softmax's result, to the type of qkv. Its workspace must not grow with N * T * T.
///
/// log_sums[N, heads, T] is the logarithm of each softmax's denominator, in the master type. It is
/// present only if the gradient needs it.
struct Attention {
  enum Input : uint8_t { qkv, cosines /* optional */, sines /* present with cosines */ };
  enum Output : uint8_t { y, log_sums };
  int64_t heads = 1;

  static constexpr std::string_view kName = "Attention";
  static constexpr BatchUse kBatchUse = BatchUse::per_image;
  static constexpr Recomputation kRecomputation = Recomputation::dominant;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& operation) {
    return 2 * operation.outputs[0].elements() * operation.outputs[0].shape[1];
  }
};

/// qkv, cosines, sines, y, log_sums, dy -> dqkv. The softmax is computed again from `log_sums`. A
/// back end may round it, and the gradient of the scores, to the type of qkv.
struct AttentionGrad {
  enum Input : uint8_t { qkv, cosines, sines, y, log_sums, dy };

  Attention attention;

  static constexpr std::string_view kName = "AttentionGrad";
  static constexpr BatchUse kBatchUse = BatchUse::per_image;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& operation) {
    return 5 * operation.inputs[dy].elements() * operation.inputs[dy].shape[1];
  }
};

/// The sizes of an Attention, or of its gradient.
struct AttentionSizes {
  AttentionSizes(const Attention& op, const Operation& operation)
      : images(operation.outputs[0].shape[0]),
        tokens(operation.outputs[0].shape[1]),
        heads(op.heads),
        head_width(operation.inputs[Attention::qkv].columns() / (3 * heads)),
        rotated(operation.inputs[Attention::cosines].present()
                    ? operation.inputs[Attention::cosines].rows()
                    : 0) {}

  constexpr int64_t channels() const { return heads * head_width; }

  int64_t images;
  int64_t tokens;
  int64_t heads;
  int64_t head_width;
  int64_t rotated;  // how many of the last tokens are rotated
};

}  // namespace passl::op
