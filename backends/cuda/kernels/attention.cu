// The CUDA kernels of op::Attention. It goes through the heads of all the images in chunks that fit
// a workspace of bounded size, and through a head's queries in chunks too if there are many.
//
// cuBLAS computes both products, and writes them in fp32, so logits cannot overflow in fp16. The
// softmax is divided by its sum only after the second product. A row's largest weight is then 1,
// and the weights of a long sequence do not sink among fp16's subnormal numbers.

#include "backends/arithmetic/scalar.h"
#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/kernels/pack.cuh"
#include "core/operations/tokens.h"

namespace passl::cuda {
namespace {

/// The part of an Attention that is in the workspace at one time. Heads are numbered through the
/// whole batch.
struct HeadChunk {
  op::AttentionSizes sizes;
  int64_t padded_tokens;
  int64_t padded_width;
  int64_t first_head;
  int64_t heads;
  int64_t first_query;
  int64_t queries;
};

/// Copies the chunk's queries, keys and values into y[3, heads, padded_tokens, padded_width]. It
/// rotates them as needed, and pads them with zeros.
template <class P>
__global__ void __launch_bounds__(kThreads)
    split_heads_kernel(int64_t packs, HeadChunk chunk, const P* qkv,
                       const typename P::Floats* cosines, const typename P::Floats* sines, P* y) {
  const op::AttentionSizes& sizes = chunk.sizes;
  const int64_t row_packs = chunk.padded_width / P::kSize;
  const int64_t head_packs = sizes.head_width / P::kSize;
  for_each_item(packs, [&](int64_t index) {
    const int64_t pack = index % row_packs;
    const int64_t token = index / row_packs % chunk.padded_tokens;
    if (pack >= head_packs || token >= sizes.tokens) {
      y[index] = P{};
      return;
    }
    const int64_t matrix = index / row_packs / chunk.padded_tokens;
    const int64_t role = matrix / chunk.heads;  // 0 for queries, 1 for keys and 2 for values
    const int64_t head = chunk.first_head + matrix % chunk.heads;
    const int64_t row = head / sizes.heads * sizes.tokens + token;
    const P* source = qkv + ((row * 3 + role) * sizes.heads + head % sizes.heads) * head_packs;
    const P own = source[pack];
    const int64_t rotation = token - (sizes.tokens - sizes.rotated);
    if (role == 2 || rotation < 0) {
      y[index] = own;
      return;
    }
    const int64_t half = head_packs / 2;
    const P partner = source[pack < half ? pack + half : pack - half];
    const auto cosine = cosines[rotation * half + pack % half];
    const auto sine = sines[rotation * half + pack % half];
    const float sign = pack < half ? -1 : 1;
    y[index] = P::from([&](int i) { return own[i] * cosine[i] + sign * partner[i] * sine[i]; });
  });
}

struct LargerLogit {
  __device__ float operator()(float a, float b) const { return arithmetic::at_least(a, b); }
};

/// A warp turns a row of logits[rows, padded_tokens] into weights of the same shape, which are 0
/// for the padding. totals[rows] gets the sum of the weights as they were rounded.
template <class T>
__global__ void __launch_bounds__(kThreads)
    attention_weights_kernel(int64_t rows, int64_t tokens, int64_t padded_tokens, float scale,
                             const float* logits, T* weights, float* totals) {
  for_each_warp_item(rows, [&](int64_t row) {
    const float* in = logits + row * padded_tokens;
    float peak = -INFINITY;
    for (int64_t key = place_in_warp(); key < tokens; key += kWarp) {
      peak = arithmetic::at_least(peak, in[key]);
    }
    peak = across_warp(peak, LargerLogit{});
    float total = 0;
    for (int64_t key = place_in_warp(); key < padded_tokens; key += kWarp) {
      const T weight =
          narrow<T>(key < tokens ? arithmetic::exponential((in[key] - peak) * scale) : 0);
      weights[row * padded_tokens + key] = weight;
      total += to_float(weight);
    }
    total = across_warp(total);
    if (place_in_warp() == 0) totals[row] = total;
  });
}

/// Divides sums[heads, queries, padded_width] by totals[heads, queries], and puts the results in
/// their places in the whole output.
template <class P>
__global__ void __launch_bounds__(kThreads)
    merge_heads_kernel(int64_t packs, HeadChunk chunk, const typename P::Floats* sums,
                       const float* totals, P* y) {
  const op::AttentionSizes& sizes = chunk.sizes;
  const int64_t head_packs = sizes.head_width / P::kSize;
  for_each_item(packs, [&](int64_t index) {
    const int64_t pack = index % head_packs;
    const int64_t row = index / head_packs;
    const int64_t head = chunk.first_head + row / chunk.queries;
    const int64_t token =
        head / sizes.heads * sizes.tokens + chunk.first_query + row % chunk.queries;
    const auto sum = sums[row * (chunk.padded_width / P::kSize) + pack];
    const float gain = 1 / totals[row];
    y[(token * sizes.heads + head % sizes.heads) * head_packs + pack] =
        P::from([&](int i) { return sum[i] * gain; });
  });
}

/// Chooses the size of the chunks, and the byte offsets of their arrays in the workspace. The
/// queries, keys and values come first.
struct AttentionWorkspace {
  AttentionWorkspace(const op::AttentionSizes& sizes, DType type, const Device& device)
      : dtype(type),
        padded_tokens(padded_for_tensor_cores(sizes.tokens, dtype)),
        padded_width(padded_for_tensor_cores(sizes.head_width, dtype)) {
    const size_t head_bytes = 3 * padded_tokens * padded_width * size_of(dtype);
    const size_t query_bytes =
        (padded_tokens + padded_width + 1) * sizeof(float) + padded_tokens * size_of(dtype);
    queries = chunk_length(sizes.tokens, query_bytes, device);
    heads = chunk_length(sizes.images * sizes.heads, head_bytes + queries * query_bytes, device);
    const int64_t rows = heads * queries;
    logits = aligned(heads * head_bytes);
    weights = logits + aligned(rows * padded_tokens * sizeof(float));
    sums = weights + aligned(rows * padded_tokens * size_of(dtype));
    totals = sums + aligned(rows * padded_width * sizeof(float));
    bytes = totals + rows * sizeof(float);
  }

  DType dtype;
  int64_t padded_tokens;
  int64_t padded_width;
  int64_t heads;    // the most in a chunk
  int64_t queries;  // the most in a chunk
  size_t logits;
  size_t weights;
  size_t sums;
  size_t totals;
  size_t bytes;
};

/// Computes the output of a chunk whose heads are in the workspace already.
template <class P>
void attend_to_chunk(const HeadChunk& chunk, const AttentionWorkspace& layout,
                     const Arguments& args, const Device& device, const Blas& blas) {
  using T = typename P::Element;
  const int64_t head_elements = chunk.padded_tokens * chunk.padded_width;
  const T* queries = args.scratch<T>() + chunk.first_query * chunk.padded_width;
  const T* keys = args.scratch<T>() + chunk.heads * head_elements;
  const T* values = keys + chunk.heads * head_elements;
  auto* logits = args.scratch<float>(layout.logits);
  auto* weights = args.scratch<T>(layout.weights);
  auto* totals = args.scratch<float>(layout.totals);
  const int64_t rows = chunk.heads * chunk.queries;

  blas.multiply({.dtype = layout.dtype,
                 .count = chunk.heads,
                 .rows = chunk.queries,
                 .columns = chunk.padded_tokens,
                 .depth = chunk.padded_width,
                 .transpose_b = true,
                 .a_stride = head_elements},
                queries, keys, logits);
  launch(attention_weights_kernel<T>, device, grid_for(rows * kWarp, device), rows,
         chunk.sizes.tokens, chunk.padded_tokens,
         1 / std::sqrt(static_cast<float>(chunk.sizes.head_width)), logits, weights, totals);
  blas.multiply({.dtype = layout.dtype,
                 .count = chunk.heads,
                 .rows = chunk.queries,
                 .columns = chunk.padded_width,
                 .depth = chunk.padded_tokens,
                 .a_stride = chunk.queries * chunk.padded_tokens},
                weights, values, args.scratch<float>(layout.sums));
  const int64_t packs = rows * chunk.sizes.head_width / P::kSize;
  launch(merge_heads_kernel<P>, device, grid_for(packs, device), packs, chunk,
         args.scratch<typename P::Floats>(layout.sums), totals, args.out<P>());
}

template <class P>
void attend_in_chunks(const op::AttentionSizes& sizes, const AttentionWorkspace& layout,
                      const Arguments& args, const Device& device, const Blas& blas) {
  using Slot = op::Attention;
  using Floats = typename P::Floats;
  const int64_t all_heads = sizes.images * sizes.heads;
  for (int64_t head = 0; head < all_heads; head += layout.heads) {
    HeadChunk chunk{.sizes = sizes,
                    .padded_tokens = layout.padded_tokens,
                    .padded_width = layout.padded_width,
                    .first_head = head,
                    .heads = std::min(layout.heads, all_heads - head),
                    .first_query = 0,
                    .queries = 0};
    const int64_t packs = 3 * chunk.heads * chunk.padded_tokens * chunk.padded_width / P::kSize;
    launch(split_heads_kernel<P>, device, grid_for(packs, device), packs, chunk,
           args.in<P>(Slot::qkv), args.in<Floats>(Slot::cosines), args.in<Floats>(Slot::sines),
           args.scratch<P>());
    for (; chunk.first_query < sizes.tokens; chunk.first_query += layout.queries) {
      chunk.queries = std::min(layout.queries, sizes.tokens - chunk.first_query);
      attend_to_chunk<P>(chunk, layout, args, device, blas);
    }
  }
}

}  // namespace

Kernel prepare(const op::Attention& op, const Operation& operation, const Device& device,
               const Blas& blas) {
  const op::AttentionSizes sizes(op, operation);
  const AttentionWorkspace layout(sizes, operation.outputs[0].dtype, device);
  // A rotation pairs the two halves of a head, so no pack may straddle them.
  const int64_t run = sizes.rotated > 0 ? sizes.head_width / 2 : sizes.head_width;
  return for_pack(layout.dtype, run, [&]<class P>(P) -> Kernel {
    return {[sizes, layout, device, &blas](const Arguments& args) {
              attend_in_chunks<P>(sizes, layout, args, device, blas);
            },
            layout.bytes};
  });
}

}  // namespace passl::cuda
