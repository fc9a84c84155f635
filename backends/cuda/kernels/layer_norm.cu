// The CUDA kernels of op::LayerNorm and its gradient.

#include "backends/cuda/kernels/chunk_totals.cuh"
#include "backends/cuda/kernels/tiling.cuh"
#include "core/operations/layer_norm.h"

namespace passl::cuda {
namespace {

/// What normalises a row. Values are measured from its first element, so that a large mean costs no
/// accuracy.
struct RowMoments {
  __device__ float normalized(float value) const { return (value - origin - mean) * gain; }

  float origin;
  float mean;
  float gain;
};

/// Gives a warp the mean of `term(value)` over a row.
template <class P, class Term>
__device__ float mean_over_row(const P* row, int64_t row_packs, const Term& term) {
  float total = 0;
  for (int64_t pack = place_in_warp(); pack < row_packs; pack += kWarp) {
    const P values = row[pack];
    for_each_lane<P>([&](int i) { total += term(values[i]); });
  }
  return across_warp(total) / static_cast<float>(row_packs * P::kSize);
}

template <class P>
__device__ RowMoments measure_row(const P* row, int64_t row_packs, float epsilon) {
  const float origin = row[0][0];
  const float mean = mean_over_row(row, row_packs, [&](float value) { return value - origin; });
  const float variance = mean_over_row(row, row_packs, [&](float value) {
    return (value - origin - mean) * (value - origin - mean);
  });
  return {.origin = origin, .mean = mean, .gain = 1 / std::sqrt(variance + epsilon)};
}

/// A warp reads its row three times: for the mean, the variance and the result. y may be x.
/// The launch bounds keep the compiler from spilling registers to fit more blocks.
template <class P>
__global__ void __launch_bounds__(kThreads, kResidentBlocks / 2)
    layer_norm_kernel(int64_t rows, int64_t row_packs, float epsilon, const P* x,
                      const typename P::Floats* scale, const typename P::Floats* shift, P* y) {
  for_each_warp_item(rows, [&](int64_t row) {
    const P* in = x + row * row_packs;
    const RowMoments moments = measure_row(in, row_packs, epsilon);
    for (int64_t pack = place_in_warp(); pack < row_packs; pack += kWarp) {
      const P values = in[pack];
      const auto factors = scale[pack];
      const auto offsets = shift[pack];
      y[row * row_packs + pack] =
          P::from([&](int i) { return moments.normalized(values[i]) * factors[i] + offsets[i]; });
    }
  });
}

/// What the gradient needs of a whole row.
struct RowGradient {
  RowMoments moments;
  float average;      // of dy * scale
  float correlation;  // the average of that times the normalised x
};

template <class P>
__global__ void __launch_bounds__(kThreads, kResidentBlocks / 2)
    measure_rows_kernel(int64_t rows, int64_t row_packs, float epsilon, const P* x,
                        const typename P::Floats* scale, const P* dy, RowGradient* measured) {
  for_each_warp_item(rows, [&](int64_t row) {
    const RowMoments moments = measure_row(x + row * row_packs, row_packs, epsilon);
    float total = 0;
    float correlation = 0;
    for (int64_t pack = place_in_warp(); pack < row_packs; pack += kWarp) {
      const P values = x[row * row_packs + pack];
      const P gradients = dy[row * row_packs + pack];
      const auto factors = scale[pack];
      for_each_lane<P>([&](int i) {
        total += gradients[i] * factors[i];
        correlation += gradients[i] * factors[i] * moments.normalized(values[i]);
      });
    }
    const auto channels = static_cast<float>(row_packs * P::kSize);
    total = across_warp(total);
    correlation = across_warp(correlation);
    if (place_in_warp() == 0)
      measured[row] = {
          .moments = moments, .average = total / channels, .correlation = correlation / channels};
  });
}

/// dscale and dshift are [chunks, channels]. `added` may be null, and dx may be dy.
template <class P>
__global__ void __launch_bounds__(kThreads, 2)
    layer_norm_gradient_kernel(Tiling tiling, const RowGradient* measured, const P* x,
                               const typename P::Floats* scale, const P* dy, const P* added, P* dx,
                               float* dscale, float* dshift) {
  using Floats = typename P::Floats;
  const Tile<P> tile(tiling, Order::backwards);
  const Floats factors = tile.is_active() ? scale[tile.pack] : Floats{};
  Floats scale_sums{};
  Floats shift_sums{};
  tile.template walk<2>(
      [&](int64_t index) {
        return std::array{x[index], dy[index], added != nullptr ? added[index] : P{}};
      },
      [&](int64_t index, const std::array<P, 3>& loaded) {
        const RowGradient row = measured[index / tiling.packs];
        dx[index] = P::from([&](int i) {
          const float normalized = row.moments.normalized(loaded[0][i]);
          const float gradient = loaded[1][i];
          scale_sums.elements[i] += gradient * normalized;
          shift_sums.elements[i] += gradient;
          return (gradient * factors[i] - row.average - row.correlation * normalized) *
                     row.moments.gain +
                 loaded[2][i];
        });
      });
  tile.write_sums(scale_sums, dscale + tile.chunk * tiling.channels);
  tile.write_sums(shift_sums, dshift + tile.chunk * tiling.channels);
}

}  // namespace

Kernel prepare(const op::LayerNorm& op, const Operation& operation, const Device& device) {
  using Slot = op::LayerNorm;
  const TensorType& y = operation.outputs[0];
  return for_pack(y.dtype, y.columns(), [&]<class P>(P) -> Kernel {
    using Floats = typename P::Floats;
    return {
        [op, device, rows = y.rows(), row_packs = y.columns() / P::kSize](const Arguments& args) {
          launch(layer_norm_kernel<P>, device, grid_for(rows * kWarp, device), rows, row_packs,
                 static_cast<float>(op.epsilon), args.in<P>(Slot::x), args.in<Floats>(Slot::scale),
                 args.in<Floats>(Slot::shift), args.out<P>());
        }};
  });
}

Kernel prepare(const op::LayerNormGrad& op, const Operation& operation, const Device& device) {
  using Slot = op::LayerNormGrad;
  const TensorType& dx = operation.outputs[Slot::dx];
  return for_pack(dx.dtype, dx.columns(), [&]<class P>(P) -> Kernel {
    const Tiling tiling(dx, 1, P::kSize, device);
    const ChunkTotals dscale(aligned(dx.rows() * sizeof(RowGradient)), tiling.chunks,
                             tiling.channels, device);
    const ChunkTotals dshift(dscale.end(), tiling.chunks, tiling.channels, device);
    return {[=, rows = dx.rows()](const Arguments& args) {
              const P* x = args.in<P>(Slot::x);
              const P* dy = args.in<P>(Slot::dy);
              const auto* scale = args.in<typename P::Floats>(Slot::scale);
              auto* measured = args.scratch<RowGradient>();
              launch(measure_rows_kernel<P>, device, grid_for(rows * kWarp, device), rows,
                     tiling.packs, static_cast<float>(op.norm.epsilon), x, scale, dy, measured);
              launch(layer_norm_gradient_kernel<P>, device,
                     {tiling.blocks(), Tile<P>::kSharedFloats}, tiling, measured, x, scale, dy,
                     args.in<P>(Slot::added), args.out<P>(Slot::dx), dscale.partials(args),
                     dshift.partials(args));
              dscale.add_up(args, Slot::dscale);
              dshift.add_up(args, Slot::dshift);
            },
            dshift.end()};
  });
}

}  // namespace passl::cuda
