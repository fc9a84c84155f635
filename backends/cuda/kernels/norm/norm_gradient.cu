// The CUDA kernels of op::BatchNormGrad. They make two passes over the data, and both need dz, the
// gradient before the ReLU. With a residual, the first pass stores dz, which is the residual's
// gradient anyway, and the second reads it back. Without one, both passes compute it from x.

#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/kernels/norm/norm.cuh"
#include "core/operations/norm.h"

namespace passl::cuda {
namespace {

/// The blocks that a multiprocessor must hold. Three limit a thread to 80 registers, which are too
/// few in the code for GPUs before Ampere.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
constexpr int kNormGradientBlocks = 2;
#else
constexpr int kNormGradientBlocks = 3;
#endif

enum GradientPartial : uint8_t { kSum, kProducts, kGradientPartials };

template <class P>
struct GradientOperands {
  const P* x;
  const P* y;  // may be null
  const P* dy;
  const P* more_dy;  // may be null
  float floor;
  P* dresidual;  // may be null
  P* dx;
};

/// The tensors from which dz is computed. Each case has its own loop, which keeps only the values
/// and coefficients that it needs in registers.
enum class Sources : uint8_t {
  dy,
  both_dy,
  y_and_any_dy,  // y gives the ReLU's mask, in place of x
};

/// Calls `use(index, x, dz)` for each of a thread's packs, where `dz(i)` gives an element.
template <Sources From, bool IsLastPass, class P, class Use>
__device__ void walk_gradient(const Tile<P>& tile, const GradientOperands<P>& at,
                              const Normalizer<P>& normalized, const Use& use) {
  constexpr bool kHasY = From == Sources::y_and_any_dy;
  struct Loaded {
    P x, y, dy, more_dy;
  };
  const auto load = [&](int64_t i) {
    if constexpr (kHasY) {  // the second pass then reads dresidual in place of the last three
      return Loaded{at.x[i], load_last(at.y, i), load_last(at.dy, i),
                    load_last(at.more_dy, i, at.more_dy != nullptr)};
    } else {
      const auto from = [i](const P* tensor) {
        return IsLastPass ? load_last(tensor, i) : tensor[i];
      };
      return Loaded{from(at.x), {}, from(at.dy), From == Sources::both_dy ? from(at.more_dy) : P{}};
    }
  };
  tile.template walk<From == Sources::both_dy ? 1 : 2>(load, [&](int64_t index, const Loaded& in) {
    use(index, in.x, [&](int i) {
      const float output = kHasY ? in.y[i] : normalized(in.x, i);
      const float gradient = From == Sources::dy ? in.dy[i] : in.dy[i] + in.more_dy[i];
      return output <= at.floor ? 0 : gradient;
    });
  });
}

template <Sources From, class P>
__device__ void sum_gradients(const Tile<P>& tile, const GradientOperands<P>& at,
                              const Normalizer<P>& normalized, typename P::Floats& sums,
                              typename P::Floats& products) {
  walk_gradient<From, false>(tile, at, normalized, [&](int64_t index, const P& x, const auto& dz) {
    const P rounded = P::from([&](int i) {
      sums.elements[i] += dz(i);
      products.elements[i] += dz(i) * (x[i] - normalized.mean[i]);
      return dz(i);
    });
    if (From == Sources::y_and_any_dy && at.dresidual != nullptr) at.dresidual[index] = rounded;
  });
}

template <class P>
__device__ void measure_gradient_chunk(const Tiling& tiling, const Tile<P>& tile,
                                       const NormInputs& inputs, const GradientOperands<P>& at,
                                       float* partials) {
  typename P::Floats sums{};
  typename P::Floats products{};
  if (tile.is_active()) {
    const Normalizer<P> normalized(inputs, tiling, tile);
    if (at.y != nullptr) {
      sum_gradients<Sources::y_and_any_dy>(tile, at, normalized, sums, products);
    } else if (at.more_dy != nullptr) {
      sum_gradients<Sources::both_dy>(tile, at, normalized, sums, products);
    } else {
      sum_gradients<Sources::dy>(tile, at, normalized, sums, products);
    }
  }
  const float sum = tile.across_rows(sums);
  const float product = tile.across_rows(products);
  if (!tile.has_channel()) return;
  partials[tiling.partials_of(tile.group, tile.channel, kSum, kGradientPartials) + tile.chunk] =
      sum;
  partials[tiling.partials_of(tile.group, tile.channel, kProducts, kGradientPartials) +
           tile.chunk] = product;
}

/// Merges the chunks' sums. `averages` is [groups, 2, channels], and gets the means of dz and of dz
/// times the normalised x, or zeros if the statistics are frozen.
__global__ void __launch_bounds__(kThreads)
    merge_gradient_sums_kernel(Tiling tiling, const float* partials, const float* variance,
                               bool is_frozen, float* averages, float* dscale, float* dshift) {
  const int64_t channel = merged_channel(tiling);
  float sums = 0;
  float products = 0;
  for_each_merged_group(tiling, [&](int64_t group) {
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
  });
  add_to_total(tiling, sums, dshift);
  add_to_total(tiling, products, dscale);
}

template <class P>
__device__ void write_input_gradient(const Tiling& tiling, const Tile<P>& tile,
                                     const NormInputs& inputs, GradientOperands<P> at,
                                     const float* averages) {
  const Normalizer<P> normalized(inputs, tiling, tile);
  const auto dz_mean = Normalizer<P>::of_group(averages, tiling, tile);
  const auto product = Normalizer<P>::of_group(averages + tiling.channels, tiling, tile);
  const auto variance = Normalizer<P>::of_group(inputs.variance, tiling, tile);
  const auto slope = P::Floats::from(
      [&](int i) { return product[i] * arithmetic::inverse_deviation(variance[i]); });
  const auto write = [&](int64_t index, const P& x, const auto& dz) {
    at.dx[index] = P::from([&](int i) {
      return arithmetic::normalize_gradient(dz(i), x[i], normalized.mean[i], normalized.gain[i],
                                            dz_mean[i], slope[i]);
    });
  };
  if (at.dresidual != nullptr) {
    at = {at.x, nullptr, at.dresidual, nullptr, -INFINITY, nullptr, at.dx};
  }
  if (at.more_dy != nullptr) {
    walk_gradient<Sources::both_dy, true>(tile, at, normalized, write);
  } else {
    walk_gradient<Sources::dy, true>(tile, at, normalized, write);
  }
}

template <class P>
__global__ void __launch_bounds__(kThreads, kNormGradientBlocks)
    norm_gradient_kernel(Passes passes, NormInputs inputs, GradientOperands<P> at,
                         const float* averages, float* partials) {
  passes.share<P>(
      [&](const Tiling& tiling, const Tile<P>& tile) {
        measure_gradient_chunk(tiling, tile, inputs, at, partials);
      },
      [&](const Tiling& tiling, const Tile<P>& tile) {
        write_input_gradient(tiling, tile, inputs, at, averages);
      });
}

template <class P>
Kernel batch_norm_gradient(const op::BatchNormGrad& op, const Operation& operation,
                           const Device& device) {
  using Slot = op::BatchNormGrad;
  const int64_t channels = operation.inputs[Slot::x].columns();
  const std::vector<Tiling> tilings =
      tilings_of<P>(operation, op.norm.groups, kNormGradientBlocks, device);
  const size_t averages_at = partial_bytes(tilings, kGradientPartials);
  return {[=](const Arguments& args) {
            const auto* moments = args.in<float>(Slot::moments);
            const NormInputs inputs{args.in<float>(Slot::scale), args.in<float>(Slot::shift),
                                    moments, moments + channels};
            const GradientOperands<P> at{args.in<P>(Slot::x),          args.in<P>(Slot::y),
                                         args.in<P>(Slot::dy),         args.in<P>(Slot::more_dy),
                                         op.norm.relu ? 0 : -INFINITY, args.out<P>(Slot::dresidual),
                                         args.out<P>(Slot::dx)};
            float* measured = op.mode == Slot::measure ? args.out<float>(Slot::dx)
                                                       : args.scratch<float>(averages_at);
            const auto launch_passes = [&](const Passes& passes) {
              launch(norm_gradient_kernel<P>, device, passes.grid<P>(), passes, inputs, at,
                     op.mode == Slot::apply ? args.in<float>(Slot::averages) : measured,
                     args.scratch<float>());
            };
            if (op.mode == Slot::apply) return launch_passes({.second = tilings.front()});

            launch_in_slabs(
                tilings, op.mode != Slot::measure, launch_passes, [&](const Tiling& tiling) {
                  launch(merge_gradient_sums_kernel, device, {tiling.slab.channels, kWarps}, tiling,
                         args.scratch<float>(), inputs.variance, op.mode == Slot::frozen, measured,
                         args.out<float>(Slot::dscale), args.out<float>(Slot::dshift));
                });
          },
          averages_at + 2 * op.norm.groups * channels * sizeof(float)};
}

}  // namespace

Kernel prepare(const op::BatchNormGrad& op, const Operation& operation, const Device& device) {
  const TensorType& x = operation.inputs[op::BatchNormGrad::x];
  return for_pack(x.dtype, x.columns(),
                  [&]<class P>(P) { return batch_norm_gradient<P>(op, operation, device); });
}

}  // namespace passl::cuda
