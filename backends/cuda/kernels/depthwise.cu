// The CUDA kernels of op::DepthwiseConv and its gradient. cuDNN would round the weights to the type
// of the images, and needs a compiler at run time or a large workspace for these shapes.

#include "backends/cuda/kernels/chunk_totals.cuh"
#include "backends/cuda/kernels/pack.cuh"
#include "core/graph/extents.h"
#include "core/operations/depthwise.h"

namespace passl::cuda {
namespace {

/// The number of neighbouring pixels in a row that one thread computes.
constexpr int kStripPixels = 4;

/// Turns weight[channels, taps] into y[taps, channels], so that a warp reads consecutive weights.
/// With `flips` it reverses the taps, which turns a convolution into its gradient.
__global__ void __launch_bounds__(kThreads)
    transpose_filters_kernel(int64_t channels, int64_t taps, bool flips, const float* weight,
                             float* y) {
  for_each_item(channels * taps, [&](int64_t index) {
    const int64_t tap = index / channels;
    y[index] = weight[index % channels * taps + (flips ? taps - 1 - tap : tap)];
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

/// The number of neighbouring taps whose gradients one thread sums.
constexpr int kTapRun = 7;

/// Each item is one channel of a run of taps, over one chunk of the batch's rows of pixels. dweight
/// is [chunks, channels, side, side], and dbias is [chunks, channels].
template <class T>
__global__ void __launch_bounds__(kThreads)
    depthwise_weight_gradient_kernel(int64_t items, Extents sizes, int side, int64_t chunk_rows,
                                     const T* x, const T* dy, float* dweight, float* dbias) {
  const int runs = ceil_div(side, int{kTapRun});
  for_each_item(items, [&](int64_t index) {
    const int64_t channel = index % sizes.channels;
    const auto run = static_cast<int>(index / sizes.channels % (side * runs));
    const int64_t chunk = index / sizes.channels / (side * runs);
    const int r = run / runs;
    const int first = run % runs * kTapRun;
    std::array<float, kTapRun> sums{};
    float total = 0;
    const int64_t end = std::min((chunk + 1) * chunk_rows, sizes.count * sizes.height);
    for (int64_t row = chunk * chunk_rows; row < end; ++row) {
      const int64_t source = row % sizes.height + r - side / 2;
      if (source < 0 || source >= sizes.height) continue;
      const auto load = [&](int64_t offset) {
        const int64_t column = offset + first - side / 2;
        const bool is_inside = column >= 0 && column < sizes.width;
        return is_inside ? to_float(x[sizes.index(row / sizes.height, source, column, channel)])
                         : 0;
      };
      std::array<float, kTapRun> window;
      PASSL_UNROLL
      for (int k = 1; k < kTapRun; ++k) window[k] = load(k - 1);
      for (int64_t column = 0; column < sizes.width; ++column) {
        const float gradient = to_float(dy[sizes.index(0, row, column, channel)]);
        total += gradient;
        PASSL_UNROLL
        for (int k = 0; k < kTapRun; ++k) {
          window[k] = k + 1 < kTapRun ? window[k + 1] : load(column + k);
          sums[k] += window[k] * gradient;
        }
      }
    }
    const int64_t filter = chunk * sizes.channels + channel;
    PASSL_UNROLL
    for (int k = 0; k < kTapRun; ++k) {
      if (first + k < side) dweight[(filter * side + r) * side + first + k] = sums[k];
    }
    if (r == side / 2 && first == 0) dbias[filter] = total;  // the middle taps skip no row
  });
}

Kernel depthwise_filter(const Operation& operation, bool flips, const Device& device) {
  using Slot = op::DepthwiseConv;
  const TensorType& y = operation.outputs[0];
  const TensorType& weight = operation.inputs[Slot::weight];
  return for_pack(y.dtype, y.columns(), [&]<class P>(P) -> Kernel {
    using Floats = typename P::Floats;
    Extents sizes(y);
    sizes.channels /= P::kSize;
    const int64_t items =
        sizes.count * sizes.height * ceil_div<int64_t>(sizes.width, kStripPixels) * sizes.channels;
    return {[device, sizes, items, flips, channels = y.columns(),
             side = weight.shape[1]](const Arguments& args) {
              launch(transpose_filters_kernel, device, grid_for(channels * side * side, device),
                     channels, side * side, flips, args.in<float>(Slot::weight),
                     args.scratch<float>());
              launch(depthwise_kernel<P>, device, grid_for(items, device), items, sizes,
                     static_cast<int>(side), args.in<P>(Slot::x), args.scratch<Floats>(),
                     args.in<Floats>(Slot::bias), args.out<P>());
            },
            weight.bytes()};
  });
}

}  // namespace

Kernel prepare(const op::DepthwiseConv& /*op*/, const Operation& operation, const Device& device) {
  return depthwise_filter(operation, /*flips=*/false, device);
}

Kernel prepare(const op::DepthwiseConvGrad& /*op*/, const Operation& operation,
               const Device& device) {
  using Slot = op::DepthwiseConvGrad;
  const Kernel to_x = depthwise_filter(operation, /*flips=*/true, device);
  const Extents sizes(operation.inputs[Slot::x]);
  const int64_t side = operation.inputs[Slot::weight].shape[1];
  const int64_t chunk_items = sizes.channels * side * ceil_div<int64_t>(side, kTapRun);
  const int64_t rows = sizes.count * sizes.height;
  const int64_t chunk_rows = ceil_div(
      rows, ceil_div(int64_t{kResidentBlocks} * kThreads * device.multiprocessors, chunk_items));
  const int64_t chunks = ceil_div(rows, chunk_rows);
  const ChunkTotals dweight(0, chunks, sizes.channels * side * side, device);
  const ChunkTotals dbias(dweight.end(), chunks, sizes.channels, device);
  return for_type(operation.outputs[Slot::dx].dtype, [&]<class T>(T) -> Kernel {
    return {[=, items = chunks * chunk_items](const Arguments& args) {
              to_x.launch({std::array<std::byte*, 3>{args.inputs[Slot::dy],
                                                     args.inputs[Slot::weight], nullptr},
                           args.outputs, args.workspace});
              launch(depthwise_weight_gradient_kernel<T>, device, grid_for(items, device), items,
                     sizes, static_cast<int>(side), chunk_rows, args.in<T>(Slot::x),
                     args.in<T>(Slot::dy), dweight.partials(args), dbias.partials(args));
              dweight.add_up(args, Slot::dweight);
              dbias.add_up(args, Slot::dbias);
            },
            std::max(to_x.workspace_bytes, dbias.end())};
  });
}

}  // namespace passl::cuda
