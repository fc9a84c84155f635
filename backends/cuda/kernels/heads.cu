#include "backends/cuda/kernels/heads.h"
#include "backends/cuda/kernels/pack.cuh"

namespace passl::cuda {
namespace {

/// Each item is one pack in the first half of a head, together with its partner in the second.
template <class P>
__global__ void __launch_bounds__(kThreads)
    rotate_heads_kernel(int64_t pairs, op::AttentionSizes sizes, float sense,
                        const typename P::Floats* cosines, const typename P::Floats* sines,
                        const P* x, P* y) {
  const int64_t half = sizes.head_width / 2 / P::kSize;
  for_each_item(pairs, [&](int64_t index) {
    const int64_t pack = index % half;
    const int64_t at = 2 * index - pack;
    const int64_t part = index / half / sizes.heads;  // numbered through all tokens
    const int64_t position = part / 3 % sizes.tokens - (sizes.tokens - sizes.rotated);
    const P a = x[at];
    const P b = x[at + half];
    if (part % 3 == 2 || position < 0) {
      y[at] = a;
      y[at + half] = b;
      return;
    }
    const auto cosine = cosines[position * half + pack];
    const auto sine = sines[position * half + pack];
    y[at] = P::from([&](int i) { return a[i] * cosine[i] - sense * b[i] * sine[i]; });
    y[at + half] = P::from([&](int i) { return b[i] * cosine[i] + sense * a[i] * sine[i]; });
  });
}

template <class P>
__global__ void __launch_bounds__(kThreads)
    split_heads_kernel(int64_t packs, HeadChunk chunk, int64_t parts, const P* x, P* y) {
  const int64_t row_packs = chunk.padded_width / P::kSize;
  const int64_t head_packs = chunk.sizes.head_width / P::kSize;
  for_each_item(packs, [&](int64_t index) {
    const int64_t pack = index % row_packs;
    const int64_t token = index / row_packs % chunk.padded_tokens;
    const int64_t matrix = index / row_packs / chunk.padded_tokens;
    const int64_t place =
        chunk.place_of(chunk.first_head + matrix % chunk.heads, token, matrix / chunk.heads, parts);
    y[index] = pack < head_packs && token < chunk.sizes.tokens ? x[place * head_packs + pack] : P{};
  });
}

template <class P>
__global__ void __launch_bounds__(kThreads)
    merge_heads_kernel(int64_t packs, HeadChunk chunk, int64_t part, int64_t parts,
                       const typename P::Floats* sums, const float* totals, P* y) {
  const int64_t head_packs = chunk.sizes.head_width / P::kSize;
  for_each_item(packs, [&](int64_t index) {
    const int64_t pack = index % head_packs;
    const int64_t row = index / head_packs;
    const int64_t token = chunk.token_of(row);
    if (token >= chunk.sizes.tokens) return;
    const auto sum = sums[row * (chunk.padded_width / P::kSize) + pack];
    const float gain = totals != nullptr ? 1 / totals[row] : 1;
    y[chunk.place_of(chunk.head_of(row), token, part, parts) * head_packs + pack] =
        P::from([&](int i) { return sum[i] * gain; });
  });
}

}  // namespace

void rotate_heads(const Rotation& rotation, float sense, const std::byte* from, std::byte* to,
                  const Device& device) {
  const op::AttentionSizes& sizes = rotation.sizes;
  for_pack(rotation.dtype, sizes.head_width / 2, [&]<class P>(P) {
    using Floats = typename P::Floats;
    const int64_t pairs = sizes.images * sizes.tokens * 3 * sizes.channels() / 2 / P::kSize;
    launch(rotate_heads_kernel<P>, device, grid_for(pairs, device), pairs, sizes, sense,
           reinterpret_cast<const Floats*>(rotation.cosines),
           reinterpret_cast<const Floats*>(rotation.sines), reinterpret_cast<const P*>(from),
           reinterpret_cast<P*>(to));
  });
}

void split_heads(const HeadChunk& chunk, int64_t parts, const std::byte* x, std::byte* y,
                 const Device& device) {
  for_pack(chunk.dtype, chunk.sizes.head_width, [&]<class P>(P) {
    const int64_t packs = parts * chunk.heads * chunk.head_elements() / P::kSize;
    launch(split_heads_kernel<P>, device, grid_for(packs, device), packs, chunk, parts,
           reinterpret_cast<const P*>(x), reinterpret_cast<P*>(y));
  });
}

void merge_heads(const HeadChunk& chunk, int64_t part, int64_t parts, const float* sums,
                 const float* totals, std::byte* y, const Device& device) {
  for_pack(chunk.dtype, chunk.sizes.head_width, [&]<class P>(P) {
    const int64_t packs = chunk.heads * chunk.queries * chunk.sizes.head_width / P::kSize;
    launch(merge_heads_kernel<P>, device, grid_for(packs, device), packs, chunk, part, parts,
           reinterpret_cast<const typename P::Floats*>(sums), totals, reinterpret_cast<P*>(y));
  });
}

}  // namespace passl::cuda
