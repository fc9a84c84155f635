// The CUDA kernel of op::LayerNorm.

#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/kernels/pack.cuh"
#include "core/operations/layer_norm.h"

namespace passl::cuda {
namespace {

/// A warp reads its row three times: for the mean, the variance and the result. Values are measured
/// from the row's first element, so that a large mean costs no accuracy. y may be x.
/// The launch bounds keep the compiler from spilling registers to fit more blocks.
template <class P>
__global__ void __launch_bounds__(kThreads, kResidentBlocks / 2)
    layer_norm_kernel(int64_t rows, int64_t row_packs, float epsilon, const P* x,
                      const typename P::Floats* scale, const typename P::Floats* shift, P* y) {
  const auto channels = static_cast<float>(row_packs * P::kSize);
  for_each_warp_item(rows, [&](int64_t row) {
    const P* in = x + row * row_packs;
    const float origin = in[0][0];
    const auto mean_of = [&](const auto& term) {
      float total = 0;
      for (int64_t pack = place_in_warp(); pack < row_packs; pack += kWarp) {
        const P values = in[pack];
        for_each_lane<P>([&](int i) { total += term(values[i] - origin); });
      }
      return across_warp(total) / channels;
    };
    const float mean = mean_of([](float value) { return value; });
    const float variance = mean_of([&](float value) { return (value - mean) * (value - mean); });
    const float gain = 1 / std::sqrt(variance + epsilon);
    for (int64_t pack = place_in_warp(); pack < row_packs; pack += kWarp) {
      const P values = in[pack];
      const auto factors = scale[pack];
      const auto offsets = shift[pack];
      y[row * row_packs + pack] = P::from(
          [&](int i) { return (values[i] - origin - mean) * gain * factors[i] + offsets[i]; });
    }
  });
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

}  // namespace passl::cuda
