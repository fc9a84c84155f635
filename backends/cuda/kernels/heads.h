#pragma once

// Attention without cuDNN, and the kernels that rotate, split and merge its heads.

#include "backends/cuda/blas.h"
#include "core/operations/tokens.h"

namespace passl::cuda {

/// These two serve fp32, and the GPUs and heads that cuDNN has no fused kernel for. They take the
/// operands of op::Attention and op::AttentionGrad, and leave any rotation to the caller.
Kernel unfused_attention(const op::AttentionSizes& sizes, DType dtype, const Device& device,
                         const Blas& blas);
Kernel unfused_attention_gradient(const op::AttentionSizes& sizes, DType dtype,
                                  const Device& device, const Blas& blas);

struct Rotation {
  op::AttentionSizes sizes;
  DType dtype;
  const float* cosines;
  const float* sines;
};

/// Copies a qkv and rotates its queries and keys: forwards with a `sense` of 1, and backwards with
/// -1. `to` may be `from`.
void rotate_heads(const Rotation& rotation, float sense, const std::byte* from, std::byte* to,
                  const Device& device);

/// The part of an attention that is in the workspace at one time. Heads are numbered through the
/// whole batch.
struct HeadChunk {
  HeadChunk(const op::AttentionSizes& all, DType type)
      : sizes(all),
        dtype(type),
        padded_tokens(padded_for_tensor_cores(all.tokens, type)),
        padded_width(padded_for_tensor_cores(all.head_width, type)) {}

  constexpr int64_t head_elements() const { return padded_tokens * padded_width; }
  /// These two say whose each row of a matrix [heads, queries, ...] is.
  constexpr int64_t head_of(int64_t row) const { return first_head + row / queries; }
  constexpr int64_t token_of(int64_t row) const { return first_query + row % queries; }
  /// Returns where a head's channels begin, in heads, in a tensor whose tokens have `parts` parts.
  constexpr int64_t place_of(int64_t head, int64_t token, int64_t part, int64_t parts) const {
    return ((head / sizes.heads * sizes.tokens + token) * parts + part) * sizes.heads +
           head % sizes.heads;
  }

  op::AttentionSizes sizes;
  DType dtype;
  int64_t padded_tokens;
  int64_t padded_width;
  int64_t first_head = 0;
  int64_t heads = 0;
  int64_t first_query = 0;
  int64_t queries = 0;
};

/// Copies the chunk's heads into y[parts, heads, padded_tokens, padded_width], and pads them with
/// zeros. A tensor like qkv has three parts, and one like the result has one.
void split_heads(const HeadChunk& chunk, int64_t parts, const std::byte* x, std::byte* y,
                 const Device& device);

/// Puts sums[heads, queries, padded_width] in their places as one part of y. Each row is divided by
/// its entry in `totals`, unless that is null.
void merge_heads(const HeadChunk& chunk, int64_t part, int64_t parts, const float* sums,
                 const float* totals, std::byte* y, const Device& device);

}  // namespace passl::cuda
