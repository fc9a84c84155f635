// The CUDA kernels of op::DepthwiseConv. cuDNN would round the weights to the type of the images,
// and needs a compiler at run time or a large workspace for these shapes.

#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/kernels/pack.cuh"
#include "core/graph/extents.h"
#include "core/operations/depthwise.h"

namespace passl::cuda {
namespace {

/// The number of neighbouring pixels in a row that one thread computes.
constexpr int kStripPixels = 4;

/// Turns weight[channels, taps] into y[taps, channels], so that a warp reads consecutive weights.
__global__ void __launch_bounds__(kThreads)
    transpose_filters_kernel(int64_t channels, int64_t taps, const float* weight, float* y) {
  for_each_item(channels * taps, [&](int64_t index) {
    y[index] = weight[index % channels * taps + index / channels];
  });
}

/// Each item is one pack of channels in a strip of pixels. A window of inputs slides along the row
/// in registers, so each tap loads one pack of inputs and one of weights for the whole strip.
/// `sizes` counts its channels in packs, and `bias` may be null.
template <class P>
__global__ void __launch_bounds__(kThreads)
    depthwise_kernel(int64_t items, Extents sizes, int side, const P* x,
                     const typename P::Floats* filters, const typename P::Floats* bias, P* y) {
  using Floats = typename P::Floats;
  const auto strips = ceil_div<int64_t>(sizes.width, kStripPixels);
  for_each_item(items, [&](int64_t index) {
    const int64_t pack = index % sizes.channels;
    const int64_t first = index / sizes.channels % strips * kStripPixels;
    const int64_t row = index / sizes.channels / strips % sizes.height;
    const int64_t image = index / sizes.channels / strips / sizes.height;

    std::array<Floats, kStripPixels> sums;
    PASSL_UNROLL
    for (int k = 0; k < kStripPixels; ++k) sums[k] = bias != nullptr ? bias[pack] : Floats{};
    for (int r = 0; r < side; ++r) {
      const int64_t source = row + r - side / 2;
      if (source < 0 || source >= sizes.height) continue;
      const auto load = [&](int offset) {
        const int64_t column = first + offset - side / 2;
        const bool is_inside = column >= 0 && column < sizes.width;
        const P values = is_inside ? x[sizes.index(image, source, column, pack)] : P{};
        return Floats::from([&](int i) { return values[i]; });
      };
      std::array<Floats, kStripPixels> window;
      PASSL_UNROLL
      for (int k = 1; k < kStripPixels; ++k) window[k] = load(k - 1);
      for (int s = 0; s < side; ++s) {
        const Floats weights = filters[(r * side + s) * sizes.channels + pack];
        PASSL_UNROLL
        for (int k = 0; k < kStripPixels; ++k) {
          window[k] = k + 1 < kStripPixels ? window[k + 1] : load(s + k);
          for_each_lane<P>([&](int i) { sums[k].elements[i] += window[k][i] * weights[i]; });
        }
      }
    }
    PASSL_UNROLL
    for (int k = 0; k < kStripPixels; ++k) {
      if (first + k < sizes.width) {
        y[sizes.index(image, row, first + k, pack)] = P::from([&](int i) { return sums[k][i]; });
      }
    }
  });
}

}  // namespace

Kernel prepare(const op::DepthwiseConv& /*op*/, const Operation& operation, const Device& device) {
  using Slot = op::DepthwiseConv;
  const TensorType& y = operation.outputs[0];
  const TensorType& weight = operation.inputs[Slot::weight];
  return for_pack(y.dtype, y.columns(), [&]<class P>(P) -> Kernel {
    using Floats = typename P::Floats;
    Extents sizes(y);
    sizes.channels /= P::kSize;
    const int64_t items =
        sizes.count * sizes.height * ceil_div<int64_t>(sizes.width, kStripPixels) * sizes.channels;
    return {[device, sizes, items, channels = y.columns(),
             side = weight.shape[1]](const Arguments& args) {
              launch(transpose_filters_kernel, device, grid_for(channels * side * side, device),
                     channels, side * side, args.in<float>(Slot::weight), args.scratch<float>());
              launch(depthwise_kernel<P>, device, grid_for(items, device), items, sizes,
                     static_cast<int>(side), args.in<P>(Slot::x), args.scratch<Floats>(),
                     args.in<Floats>(Slot::bias), args.out<P>());
            },
            weight.bytes()};
  });
}

}  // namespace passl::cuda
