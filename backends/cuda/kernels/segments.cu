// The CUDA kernels of op::SegmentProducts and op::SegmentUpdate.

#include "backends/arithmetic/segment_chunks.h"
#include "backends/arithmetic/updates.h"
#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/kernels/pack.cuh"
#include "core/operations/updates.h"

namespace passl::cuda {
namespace {

using Chunk = SegmentChunks::Chunk;
using P = Pack<float, 4>;  // segments end on multiples of four elements

constexpr int64_t kChunkElements = 8 * kThreads * P::kSize;

template <class Body>
__device__ void for_each_pack(const Chunk& chunk, const Body& body) {
  const int64_t end = chunk.end / P::kSize;
  for (int64_t i = chunk.begin / P::kSize + thread_index(); i < end; i += kThreads) body(i);
}

/// Each block computes the three dot products of one chunk. `partials` is [chunks, 3].
__global__ void __launch_bounds__(kThreads)
    chunk_products_kernel(const Chunk* chunks, const P* gradient, const P* weights,
                          float* partials) {
  std::array<float, 3> sums{};
  for_each_pack(chunks[blockIdx.x], [&](int64_t index) {
    const P g = gradient[index];
    const P w = weights[index];
    for_each_lane<P>([&](int i) {
      sums[0] += g[i] * g[i];
      sums[1] += g[i] * w[i];
      sums[2] += w[i] * w[i];
    });
  });
  PASSL_UNROLL
  for (int k = 0; k < 3; ++k) {
    const float total = across_warps(across_warp(sums[k]));
    if (thread_index() == 0) partials[3 * int64_t{blockIdx.x} + k] = total;
  }
}

/// Each warp sums one of the products of one segment over that segment's chunks.
__global__ void __launch_bounds__(kThreads)
    merge_products_kernel(int64_t results, const int64_t* firsts, const float* partials,
                          float* products) {
  const int64_t result = int64_t{blockIdx.x} * kWarps + thread_index() / kWarp;
  if (result >= results) return;
  float total = 0;
  for (int64_t k = firsts[result / 3] + thread_index() % kWarp; k < firsts[result / 3 + 1];
       k += kWarp) {
    total += partials[3 * k + result % 3];
  }
  total = across_warp(total);
  if (thread_index() % kWarp == 0) products[result] = total;
}

__global__ void __launch_bounds__(kThreads)
    momentum_kernel(const Chunk* chunks, arithmetic::UpdateRule rule, const float* commit,
                    const P* gradient, P* weights, P* velocities) {
  if (*commit == 0) return;
  const Chunk chunk = chunks[blockIdx.x];
  const arithmetic::MomentumStep step(rule, chunk.segment);
  for_each_pack(chunk, [&](int64_t index) {
    const P gradients = gradient[index];
    P weight = weights[index];
    P velocity = velocities[index];
    for_each_lane<P>(
        [&](int i) { step.update(gradients[i], weight.elements[i], velocity.elements[i]); });
    weights[index] = weight;
    velocities[index] = velocity;
  });
}

__global__ void __launch_bounds__(kThreads)
    adam_kernel(const Chunk* chunks, arithmetic::UpdateRule rule, const float* commit,
                const P* gradient, P* weights, P* firsts, P* seconds) {
  if (*commit == 0) return;
  const Chunk chunk = chunks[blockIdx.x];
  const arithmetic::AdamStep step(rule, chunk.segment);
  for_each_pack(chunk, [&](int64_t index) {
    const P gradients = gradient[index];
    P weight = weights[index];
    P first = firsts[index];
    P second = seconds[index];
    for_each_lane<P>([&](int i) {
      step.update(gradients[i], weight.elements[i], first.elements[i], second.elements[i]);
    });
    weights[index] = weight;
    firsts[index] = first;
    seconds[index] = second;
  });
}

}  // namespace

Kernel prepare(const op::SegmentProducts& op, const Operation& operation, const Device& device) {
  const SegmentChunks cut(op.segments, kChunkElements);
  return {[device, chunks = Table(device, cut.chunks), firsts = Table(device, cut.firsts),
           count = std::ssize(cut.chunks),
           results = operation.outputs[0].elements()](const Arguments& args) {
            launch(chunk_products_kernel, device, {count, kWarps}, chunks.data(), args.in<P>(0),
                   args.in<P>(1), args.scratch<float>());
            launch(merge_products_kernel, device, {ceil_div<int64_t>(results, kWarps)}, results,
                   firsts.data(), args.scratch<float>(), args.out<float>());
          },
          3 * cut.chunks.size() * sizeof(float)};
}

Kernel prepare(const op::SegmentUpdate& op, const Operation& /*operation*/, const Device& device) {
  using Slot = op::SegmentUpdate;
  const SegmentChunks cut(op.segments, kChunkElements);
  return {[device, op, chunks = Table(device, cut.chunks),
           count = std::ssize(cut.chunks)](const Arguments& args) {
    const auto run = [&](auto kernel, auto... more) {
      launch(kernel, device, {count}, chunks.data(), rule_of(op, args),
             args.in<float>(Slot::commit), args.in<P>(Slot::gradient), args.out<P>(Slot::weights),
             args.out<P>(Slot::velocity), more...);
    };
    op.rule == Slot::adamw ? run(adam_kernel, args.out<P>(Slot::second_moment))
                           : run(momentum_kernel);
  }};
}

}  // namespace passl::cuda
