// The CUDA kernel of op::SpliceTokens.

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
    if (source < sizes.prefix * row_packs) {
      write(prefix[source]);
    } else {
      write(x[(index / image_packs * sizes.given - sizes.prefix) * row_packs + source]);
    }
  });
}

}  // namespace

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
