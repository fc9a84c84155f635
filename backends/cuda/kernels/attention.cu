// op::Attention without cuDNN. It goes through the heads of all the images in chunks that fit
// a workspace of bounded size, and through a head's queries in chunks too if there are many.
//
// cuBLAS computes both products, and writes them in fp32, so logits cannot overflow in fp16. The
// softmax is divided by its sum only after the second product. A row's largest weight is then 1,
// and the weights of a long sequence do not sink among fp16's subnormal numbers.

#include "backends/arithmetic/scalar.h"
#include "backends/cuda/kernels/heads.h"
#include "backends/cuda/kernels/pack.cuh"

namespace passl::cuda {
namespace {

struct LargerLogit {
  __device__ float operator()(float a, float b) const { return arithmetic::at_least(a, b); }
};

/// A warp turns a row of logits[rows, padded_tokens] into weights of the same shape, which are 0
/// for the padding. totals[rows] gets the sum of the weights as they were rounded. `log_sums` may
/// be null.
template <class T>
__global__ void __launch_bounds__(kThreads, kResidentBlocks / 2)
    attention_weights_kernel(HeadChunk chunk, float scale, const float* logits, T* weights,
                             float* totals, float* log_sums) {
  const int64_t tokens = chunk.sizes.tokens;
  for_each_warp_item(chunk.heads * chunk.queries, [&](int64_t row) {
    const float* in = logits + row * chunk.padded_tokens;
    float peak = -INFINITY;
    for (int64_t key = place_in_warp(); key < tokens; key += kWarp) {
      peak = arithmetic::at_least(peak, in[key]);
    }
    peak = across_warp(peak, LargerLogit{});
    float total = 0;
    float exact_total = 0;
    for (int64_t key = place_in_warp(); key < chunk.padded_tokens; key += kWarp) {
      const float exact = key < tokens ? arithmetic::exponential((in[key] - peak) * scale) : 0;
      const T weight = narrow<T>(exact);
      weights[row * chunk.padded_tokens + key] = weight;
      total += to_float(weight);
      exact_total += exact;
    }
    total = across_warp(total);
    if (log_sums != nullptr) exact_total = across_warp(exact_total);
    if (place_in_warp() != 0) return;
    totals[row] = total;
    if (log_sums != nullptr)
      log_sums[chunk.head_of(row) * tokens + chunk.token_of(row)] =
          peak * scale + std::log(exact_total);
  });
}

/// Chooses the size of the chunks, and the byte offsets of their arrays in the workspace. The
/// queries, keys and values come first.
struct AttentionWorkspace {
  AttentionWorkspace(const HeadChunk& all, const Device& device) {
    const size_t head_bytes = 3 * all.head_elements() * size_of(all.dtype);
    const size_t query_bytes = (all.padded_tokens + all.padded_width + 1) * sizeof(float) +
                               all.padded_tokens * size_of(all.dtype);
    queries = chunk_length(all.sizes.tokens, query_bytes, device);
    heads = chunk_length(all.sizes.images * all.sizes.heads, head_bytes + queries * query_bytes,
                         device);
    const int64_t rows = heads * queries;
    logits = aligned(heads * head_bytes);
    weights = logits + aligned(rows * all.padded_tokens * sizeof(float));
    sums = weights + aligned(rows * all.padded_tokens * size_of(all.dtype));
    totals = sums + aligned(rows * all.padded_width * sizeof(float));
    bytes = totals + rows * sizeof(float);
  }

  int64_t heads;    // the most in a chunk
  int64_t queries;  // the most in a chunk
  size_t logits;
  size_t weights;
  size_t sums;
  size_t totals;
  size_t bytes;
};

/// Computes the output of a chunk whose heads are in the workspace already.
template <class T>
void attend_to_chunk(const HeadChunk& chunk, const AttentionWorkspace& layout,
                     const Arguments& args, const Device& device, const Blas& blas) {
  const T* queries = args.scratch<T>() + chunk.first_query * chunk.padded_width;
  const T* keys = args.scratch<T>() + chunk.heads * chunk.head_elements();
  const T* values = keys + chunk.heads * chunk.head_elements();
  auto* logits = args.scratch<float>(layout.logits);
  auto* weights = args.scratch<T>(layout.weights);
  auto* sums = args.scratch<float>(layout.sums);
  auto* totals = args.scratch<float>(layout.totals);

  blas.multiply({.dtype = chunk.dtype,
                 .count = chunk.heads,
                 .rows = chunk.queries,
                 .columns = chunk.padded_tokens,
                 .depth = chunk.padded_width,
                 .transpose_b = true,
                 .a_stride = chunk.head_elements()},
                queries, keys, logits);
  launch(attention_weights_kernel<T>, device, grid_for(chunk.heads * chunk.queries * kWarp, device),
         chunk, 1 / std::sqrt(static_cast<float>(chunk.sizes.head_width)), logits, weights, totals,
         args.out<float>(op::Attention::log_sums));
  blas.multiply({.dtype = chunk.dtype,
                 .count = chunk.heads,
                 .rows = chunk.queries,
                 .columns = chunk.padded_width,
                 .depth = chunk.padded_tokens,
                 .a_stride = chunk.queries * chunk.padded_tokens},
                weights, values, sums);
  merge_heads(chunk, 0, 1, sums, totals, args.outputs[op::Attention::y], device);
}

}  // namespace

Kernel unfused_attention(const op::AttentionSizes& sizes, DType dtype, const Device& device,
                         const Blas& blas) {
  const AttentionWorkspace layout({sizes, dtype}, device);
  return for_type(dtype, [&]<class T>(T) -> Kernel {
    return {[=, &blas](const Arguments& args) {
              const int64_t all_heads = sizes.images * sizes.heads;
              for (HeadChunk chunk(sizes, dtype); chunk.first_head < all_heads;
                   chunk.first_head += layout.heads) {
                chunk.heads = std::min(layout.heads, all_heads - chunk.first_head);
                split_heads(chunk, 3, args.inputs[op::Attention::qkv], args.workspace, device);
                for (chunk.first_query = 0; chunk.first_query < sizes.tokens;
                     chunk.first_query += layout.queries) {
                  chunk.queries = std::min(layout.queries, sizes.tokens - chunk.first_query);
                  attend_to_chunk<T>(chunk, layout, args, device, blas);
                }
              }
            },
            layout.bytes};
  });
}

}  // namespace passl::cuda
