// op::AttentionGrad without cuDNN. It goes through the heads and their queries in chunks, as the
// forward pass does, and cuBLAS computes all five products in fp32.

#include "backends/arithmetic/scalar.h"
#include "backends/cuda/kernels/heads.h"
#include "backends/cuda/kernels/pack.cuh"

namespace passl::cuda {
namespace {

/// The four matrices are [heads, queries, padded_tokens].
template <class T>
struct SoftmaxGradientOperands {
  const T* y;
  const T* dy;
  const float* log_sums;
  const float* logits;
  const float* dweights;
  T* weights;
  T* dlogits;
};

/// A warp turns a row of logits into weights, and their gradient into that of the logits. Both are
/// 0 for the padding.
template <class T>
__global__ void __launch_bounds__(kThreads)
    softmax_gradient_kernel(HeadChunk chunk, float scale, SoftmaxGradientOperands<T> at) {
  const op::AttentionSizes& sizes = chunk.sizes;
  for_each_warp_item(chunk.heads * chunk.queries, [&](int64_t row) {
    const int64_t head = chunk.head_of(row);
    const int64_t token = chunk.token_of(row);
    const bool is_query = token < sizes.tokens;
    const int64_t start = chunk.place_of(head, token, 0, 1) * sizes.head_width;
    float expected = 0;
    for (int64_t c = place_in_warp(); is_query && c < sizes.head_width; c += kWarp)
      expected += to_float(at.y[start + c]) * to_float(at.dy[start + c]);
    expected = across_warp(expected);
    const float log_sum = is_query ? at.log_sums[head * sizes.tokens + token] : 0;
    for (int64_t key = place_in_warp(); key < chunk.padded_tokens; key += kWarp) {
      const int64_t index = row * chunk.padded_tokens + key;
      const float weight = is_query && key < sizes.tokens
                               ? arithmetic::exponential(at.logits[index] * scale - log_sum)
                               : 0;
      at.weights[index] = narrow<T>(weight);
      at.dlogits[index] = narrow<T>(weight * (at.dweights[index] - expected) * scale);
    }
  });
}

/// Chooses the size of the chunks, and the byte offsets of their arrays in the workspace. The
/// queries, keys and values come first.
struct AttentionGradientWorkspace {
  AttentionGradientWorkspace(const HeadChunk& all, const Device& device) {
    const size_t element = size_of(all.dtype);
    const size_t head_bytes = all.head_elements() * (4 * element + 2 * sizeof(float));
    const size_t query_bytes =
        2 * all.padded_tokens * (sizeof(float) + element) + all.padded_width * sizeof(float);
    // A chunk's queries are the depth of two products, so they too are padded.
    queries =
        padded_for_tensor_cores(chunk_length(all.padded_tokens, query_bytes, device), all.dtype);
    heads = chunk_length(all.sizes.images * all.sizes.heads, head_bytes + queries * query_bytes,
                         device);
    const auto take = [&](size_t for_each_head) {
      return std::exchange(bytes, bytes + aligned(heads * for_each_head));
    };
    take(3 * all.head_elements() * element);
    dy = take(all.head_elements() * element);
    for (size_t* sums : {&dkeys, &dvalues}) *sums = take(all.head_elements() * sizeof(float));
    for (size_t* wide : {&logits, &dweights})
      *wide = take(queries * all.padded_tokens * sizeof(float));
    for (size_t* narrow : {&weights, &dlogits})
      *narrow = take(queries * all.padded_tokens * element);
    dqueries = take(queries * all.padded_width * sizeof(float));
  }

  int64_t heads;    // the most in a chunk
  int64_t queries;  // the most in a chunk
  size_t dy = 0, dkeys = 0, dvalues = 0, logits = 0, dweights = 0, weights = 0, dlogits = 0,
         dqueries = 0;
  size_t bytes = 0;
};

/// Writes the gradient of a chunk's queries, and adds to those of its heads' keys and values.
template <class T>
void pass_chunk_back(const HeadChunk& chunk, const AttentionGradientWorkspace& layout,
                     const Arguments& args, const Device& device, const Blas& blas) {
  using Slot = op::AttentionGrad;
  const T* queries = args.scratch<T>() + chunk.first_query * chunk.padded_width;
  const T* keys = args.scratch<T>() + chunk.heads * chunk.head_elements();
  const T* values = keys + chunk.heads * chunk.head_elements();
  const T* dy = args.scratch<T>(layout.dy) + chunk.first_query * chunk.padded_width;
  auto* logits = args.scratch<float>(layout.logits);
  auto* dweights = args.scratch<float>(layout.dweights);
  auto* weights = args.scratch<T>(layout.weights);
  auto* dlogits = args.scratch<T>(layout.dlogits);
  auto* dqueries = args.scratch<float>(layout.dqueries);
  const int64_t matrix = chunk.queries * chunk.padded_tokens;

  const MatrixProducts to_scores{.dtype = chunk.dtype,
                                 .count = chunk.heads,
                                 .rows = chunk.queries,
                                 .columns = chunk.padded_tokens,
                                 .depth = chunk.padded_width,
                                 .transpose_b = true,
                                 .a_stride = chunk.head_elements()};
  blas.multiply(to_scores, queries, keys, logits);
  blas.multiply(to_scores, dy, values, dweights);
  launch(softmax_gradient_kernel<T>, device, grid_for(chunk.heads * chunk.queries * kWarp, device),
         chunk, 1 / std::sqrt(static_cast<float>(chunk.sizes.head_width)),
         {.y = args.in<T>(Slot::y),
          .dy = args.in<T>(Slot::dy),
          .log_sums = args.in<float>(Slot::log_sums),
          .logits = logits,
          .dweights = dweights,
          .weights = weights,
          .dlogits = dlogits});

  const MatrixProducts to_keys{.dtype = chunk.dtype,
                               .count = chunk.heads,
                               .rows = chunk.padded_tokens,
                               .columns = chunk.padded_width,
                               .depth = chunk.queries,
                               .transpose_a = true,
                               .a_stride = matrix,
                               .b_stride = chunk.head_elements(),
                               .accumulates = chunk.first_query > 0};
  blas.multiply(to_keys, dlogits, queries, args.scratch<float>(layout.dkeys));
  blas.multiply(to_keys, weights, dy, args.scratch<float>(layout.dvalues));
  blas.multiply({.dtype = chunk.dtype,
                 .count = chunk.heads,
                 .rows = chunk.queries,
                 .columns = chunk.padded_width,
                 .depth = chunk.padded_tokens,
                 .a_stride = matrix},
                dlogits, keys, dqueries);
  merge_heads(chunk, 0, 3, dqueries, nullptr, args.outputs[0], device);
}

}  // namespace

Kernel unfused_attention_gradient(const op::AttentionSizes& sizes, DType dtype,
                                  const Device& device, const Blas& blas) {
  const AttentionGradientWorkspace layout({sizes, dtype}, device);
  return for_type(dtype, [&]<class T>(T) -> Kernel {
    return {[=, &blas](const Arguments& args) {
              const int64_t all_heads = sizes.images * sizes.heads;
              for (HeadChunk chunk(sizes, dtype); chunk.first_head < all_heads;
                   chunk.first_head += layout.heads) {
                chunk.heads = std::min(layout.heads, all_heads - chunk.first_head);
                split_heads(chunk, 3, args.inputs[op::AttentionGrad::qkv], args.workspace, device);
                split_heads(chunk, 1, args.inputs[op::AttentionGrad::dy],
                            args.workspace + layout.dy, device);
                for (chunk.first_query = 0; chunk.first_query < chunk.padded_tokens;
                     chunk.first_query += layout.queries) {
                  chunk.queries = std::min(layout.queries, chunk.padded_tokens - chunk.first_query);
                  pass_chunk_back<T>(chunk, layout, args, device, blas);
                }
                chunk.first_query = 0;
                chunk.queries = chunk.padded_tokens;
                merge_heads(chunk, 1, 3, args.scratch<float>(layout.dkeys), nullptr,
                            args.outputs[0], device);
                merge_heads(chunk, 2, 3, args.scratch<float>(layout.dvalues), nullptr,
                            args.outputs[0], device);
              }
            },
            layout.bytes};
  });
}

}  // namespace passl::cuda
