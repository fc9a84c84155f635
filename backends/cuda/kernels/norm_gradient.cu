// The CUDA kernels of op::BatchNormGrad. They make two passes over the data, and both need dz, the
// gradient before the ReLU. With a residual, the first pass stores dz, which is the residual's
// gradient anyway, and the second reads it back. Without one, both passes compute it from x.

#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/kernels/norm.cuh"
#include "core/operations/norm.h"

namespace passl::cuda {
namespace {

enum GradientPartial : uint8_t { kSum, kProducts, kGradientPartials };

/// The tensors from which dz is computed.
template <class P>
struct Sources {
  struct Loaded {
    P x, y, dy, more_dy;
  };

  __device__ Loaded load(int64_t i) const {
    return {x[i], y != nullptr ? y[i] : P{}, dy[i], more_dy != nullptr ? more_dy[i] : P{}};
  }

  __device__ float dz(const Loaded& in, const Normalizer<P>& normalized, int i) const {
    const float output = y != nullptr ? in.y[i] : normalized(in.x, i);
    return output <= floor ? 0 : in.dy[i] + in.more_dy[i];
  }

  const P* x;
  const P* y;  // may be null
  const P* dy;
  const P* more_dy;  // may be null
  float floor;
};

template <class P>
__global__ void __launch_bounds__(kThreads, 2)
    chunk_gradient_sums_kernel(Tiling tiling, NormInputs inputs, Sources<P> sources, P* dresidual,
                               float* partials) {
  const Tile<P> tile(tiling, Order::backwards);
  typename P::Floats sums{};
  typename P::Floats products{};
  if (tile.is_active()) {
    const Normalizer<P> normalized(inputs, tiling, tile);
    tile.template walk<2>([&](int64_t i) { return sources.load(i); },
                          [&](int64_t index, const typename Sources<P>::Loaded& in) {
                            const P rounded = P::from([&](int i) {
                              const float dz = sources.dz(in, normalized, i);
                              sums.elements[i] += dz;
                              products.elements[i] += dz * (in.x[i] - normalized.mean[i]);
                              return dz;
                            });
                            if (dresidual != nullptr) dresidual[index] = rounded;
                          });
  }
  const float sum = tile.across_rows(sums);
  const float product = tile.across_rows(products);
  if (!tile.has_channel()) return;
  partials[tiling.partials_of(tile.group, tile.channel, kSum, kGradientPartials) + tile.chunk] =
      sum;
  partials[tiling.partials_of(tile.group, tile.channel, kProducts, kGradientPartials) +
           tile.chunk] = product;
}

/// Merges the chunks' sums. Each block takes one channel, and each warp one group at a time.
/// `averages` is [groups, 2, channels], and gets the means of dz and of dz times the normalised x,
/// or zeros if the statistics are frozen.
__global__ void __launch_bounds__(kThreads)
    merge_gradient_sums_kernel(Tiling tiling, const float* partials, const float* variance,
                               bool is_frozen, float* averages, float* dscale, float* dshift) {
  const int64_t channel = blockIdx.x;
  float sums = 0;
  float products = 0;
  for (int64_t group = thread_index() / kWarp; group < tiling.groups.count; group += kWarps) {
    const auto total = [&](GradientPartial field) {
      const float* chunks = partials + tiling.partials_of(group, channel, field, kGradientPartials);
      return sum_over_chunks(tiling, [&](int64_t k) { return chunks[k]; });
    };
    const int64_t place = 2 * group * tiling.channels + channel;
    const float sum = total(kSum);
    const float product = total(kProducts) * arithmetic::inverse_deviation(variance[place]);
    if (thread_index() % kWarp == 0) {
      const auto count = static_cast<float>(tiling.rows(group));
      averages[place] = is_frozen ? 0 : sum / count;
      averages[place + tiling.channels] = is_frozen ? 0 : product / count;
    }
    sums += sum;
    products += product;
  }
  sums = across_warps(sums);
  products = across_warps(products);
  if (thread_index() != 0) return;
  dshift[channel] = sums;
  dscale[channel] = products;
}

template <class P>
__global__ void __launch_bounds__(kThreads, 2)
    input_gradient_kernel(Tiling tiling, NormInputs inputs, Sources<P> sources,
                          const float* averages, P* dx) {
  const Tile<P> tile(tiling, Order::forwards);
  if (!tile.is_active()) return;
  const Normalizer<P> normalized(inputs, tiling, tile);
  const auto dz_mean = Normalizer<P>::of_group(averages, tiling, tile);
  const auto product = Normalizer<P>::of_group(averages + tiling.channels, tiling, tile);
  const auto variance = Normalizer<P>::of_group(inputs.variance, tiling, tile);
  const auto slope = P::Floats::from(
      [&](int i) { return product[i] * arithmetic::inverse_deviation(variance[i]); });
  sources.y = nullptr;  // it is null already, but saying so frees registers
  tile.template walk<2>([&](int64_t i) { return sources.load(i); },
                        [&](int64_t index, const typename Sources<P>::Loaded& in) {
                          dx[index] = P::from([&](int i) {
                            return arithmetic::normalize_gradient(
                                sources.dz(in, normalized, i), in.x[i], normalized.mean[i],
                                normalized.gain[i], dz_mean[i], slope[i]);
                          });
                        });
}

template <class P>
Kernel batch_norm_gradient(const op::BatchNormGrad& op, const TensorType& x, const Device& device) {
  using Slot = op::BatchNormGrad;
  const Tiling tiling(x, op.norm.groups, P::kSize, device);
  const size_t averages_at = tiling.partial_bytes(kGradientPartials);
  return {[=](const Arguments& args) {
            const auto* moments = args.in<float>(Slot::moments);
            const NormInputs inputs{args.in<float>(Slot::scale), args.in<float>(Slot::shift),
                                    moments, moments + tiling.channels};
            Sources<P> sources{args.in<P>(Slot::x), args.in<P>(Slot::y), args.in<P>(Slot::dy),
                               args.in<P>(Slot::more_dy), op.norm.relu ? 0 : -INFINITY};
            const auto apply = [&](const float* averages) {
              launch(input_gradient_kernel<P>, device, {tiling.blocks()}, tiling, inputs, sources,
                     averages, args.out<P>(Slot::dx));
            };
            if (op.mode == Slot::apply) return apply(args.in<float>(Slot::averages));

            P* dresidual = args.out<P>(Slot::dresidual);
            float* averages = op.mode == Slot::measure ? args.out<float>(Slot::dx)
                                                       : args.scratch<float>(averages_at);
            launch(chunk_gradient_sums_kernel<P>, device, {tiling.blocks(), Tile<P>::kSharedFloats},
                   tiling, inputs, sources, dresidual, args.scratch<float>());
            launch(merge_gradient_sums_kernel, device, {tiling.channels, kWarps}, tiling,
                   args.scratch<float>(), inputs.variance, op.mode == Slot::frozen, averages,
                   args.out<float>(Slot::dscale), args.out<float>(Slot::dshift));
            if (dresidual != nullptr) sources = {sources.x, nullptr, dresidual, nullptr, -INFINITY};
            if (op.mode != Slot::measure) apply(averages);
          },
          averages_at + 2 * op.norm.groups * tiling.channels * sizeof(float)};
}

}  // namespace

Kernel prepare(const op::BatchNormGrad& op, const Operation& operation, const Device& device) {
  const TensorType& x = operation.inputs[op::BatchNormGrad::x];
  return for_pack(x.dtype, x.columns(),
                  [&]<class P>(P) { return batch_norm_gradient<P>(op, x, device); });
}

}  // namespace passl::cuda
