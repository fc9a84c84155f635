// The CUDA kernels of op::SpliceTokens and op::SelectTokens.

#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/kernels/pack.cuh"
#include "core/operations/tokens.h"

namespace passl::cuda {
namespace {

/// `positions` may be null, and so may `prefix` if it has no rows.
template <class P>
__global__ void __launch_bounds__(kThreads)
    splice_tokens_kernel(int64_t packs, op::SpliceSizes sizes, int64_t first, const P* x,
                         const typename P::Floats* prefix, const typename P::Floats* positions,
                         P* y) {
  using Floats = typename P::Floats;
  const int64_t row_packs = sizes.channels / P::kSize;
  const int64_t image_packs = sizes.taken * row_packs;
  for_each_item(packs, [&](int64_t index) {
    const int64_t place = index % image_packs;
    const int64_t source = first * row_packs + place;  // in the prefix followed by the image
    const Floats added = positions != nullptr ? positions[place] : Floats{};
    const auto write = [&](auto token) {
      y[index] = P::from([&](int i) { return token[i] + added[i]; });
    };
    if (source < 0 || source >= (sizes.prefix + sizes.given) * row_packs) {
      write(P{});
    } else if (source < sizes.prefix * row_packs) {
      write(prefix[source]);
    } else {
      write(x[(index / image_packs * sizes.given - sizes.prefix) * row_packs + source]);
    }
  });
}

/// Each item is one pack of a selected token.
template <class P>
__global__ void __launch_bounds__(kThreads)
    select_tokens_kernel(int64_t packs, op::SelectionSizes sizes, bool scatters, const P* x,
                         const float* places, P* y) {
  const int64_t row_packs = sizes.channels / P::kSize;
  for_each_item(packs, [&](int64_t few) {
    const int64_t token = few / row_packs;
    const int64_t many =
        (token / sizes.selected * sizes.tokens + static_cast<int64_t>(places[token])) * row_packs +
        few % row_packs;
    y[scatters ? many : few] = x[scatters ? few : many];
  });
}

}  // namespace

Kernel prepare(const op::SelectTokens& op, const Operation& operation, const Device& device) {
  using Slot = op::SelectTokens;
  const TensorType& y = operation.outputs[0];
  return for_pack(y.dtype, y.columns(), [&]<class P>(P) -> Kernel {
    return {[op, device, sizes = op::SelectionSizes(op, operation),
             bytes = y.bytes()](const Arguments& args) {
      if (op.scatters) PASSL_CUDA(cudaMemsetAsync, args.outputs[0], 0, bytes, device.stream);
      const int64_t packs = sizes.images * sizes.selected * sizes.channels / P::kSize;
      launch(select_tokens_kernel<P>, device, grid_for(packs, device), packs, sizes, op.scatters,
             args.in<P>(Slot::x), args.in<float>(Slot::places), args.out<P>());
    }};
  });
}

Kernel prepare(const op::SpliceTokens& op, const Operation& operation, const Device& device) {
  using Slot = op::SpliceTokens;
  const TensorType& y = operation.outputs[0];
  return for_pack(y.dtype, y.columns(), [&]<class P>(P) -> Kernel {
    using Floats = typename P::Floats;
    return {[op, device, sizes = op::SpliceSizes(operation),
             packs = y.elements() / P::kSize](const Arguments& args) {
      launch(splice_tokens_kernel<P>, device, grid_for(packs, device), packs, sizes, op.first,
             args.in<P>(Slot::x), args.in<Floats>(Slot::prefix), args.in<Floats>(Slot::positions),
             args.out<P>());
    }};
  });
}

}  // namespace passl::cuda
