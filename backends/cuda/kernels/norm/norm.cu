// The CUDA kernels of batch-norm's forward pass: op::BatchNorm, op::FrozenNorm and op::MergeGroups.

#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/kernels/norm/norm.cuh"
#include "core/operations/norm.h"

namespace passl::cuda {
namespace {

/// The blocks that a multiprocessor must hold. It limits a thread to 64 registers.
constexpr int kNormBlocks = 4;

enum Partial : uint8_t { kMean, kSquares, kPartials };

/// Computes each chunk's mean, and its sum of squared distances from that mean. It accumulates
/// distances from the chunk's first pixel, because raw squares would cancel where the mean is much
/// larger than the deviation.
template <class P>
__device__ void measure_chunk(const Tiling& tiling, const Tile<P>& tile, const P* x,
                              float* partials) {
  const P* first_pixel = x + tile.first_row * tiling.packs;
  typename P::Floats sums{};
  typename P::Floats squares{};
  if (tile.is_active()) {
    const P pivot = first_pixel[tile.pack];
    tile.template walk<4>([&](int64_t i) { return x[i]; },
                          [&](int64_t /*index*/, const P& value) {
                            for_each_lane<P>([&](int i) {
                              const float distance = value[i] - pivot[i];
                              sums.elements[i] += distance;
                              squares.elements[i] += distance * distance;
                            });
                          });
  }
  const float sum = tile.across_rows(sums);
  const float square = tile.across_rows(squares);
  if (!tile.has_channel()) return;
  const auto* pivots = reinterpret_cast<const typename P::Element*>(first_pixel);
  const float offset = tile.rows > 0 ? sum / static_cast<float>(tile.rows) : 0;
  partials[tiling.partials_of(tile.group, tile.channel, kMean, kPartials) + tile.chunk] =
      tile.rows > 0 ? to_float(pivots[tile.channel]) + offset : 0;
  partials[tiling.partials_of(tile.group, tile.channel, kSquares, kPartials) + tile.chunk] =
      square - sum * offset;
}

/// Merges the chunks' moments as in Chan et al. (1979).
__global__ void __launch_bounds__(kThreads)
    merge_moments_kernel(Tiling tiling, const float* partials, float* moments, float* batch_mean,
                         float* batch_variance) {
  const int64_t channel = merged_channel(tiling);
  float means = 0;
  float variances = 0;
  for_each_merged_group(tiling, [&](int64_t group) {
    const float* chunk_mean = partials + tiling.partials_of(group, channel, kMean, kPartials);
    const float* chunk_squares = partials + tiling.partials_of(group, channel, kSquares, kPartials);
    const auto rows = [&](int64_t k) { return static_cast<float>(tiling.rows(group, k)); };
    const auto count = static_cast<float>(tiling.rows(group));
    const float origin = chunk_mean[0];
    const float offsets =
        sum_over_chunks(tiling, [&](int64_t k) { return rows(k) * (chunk_mean[k] - origin); });
    const float mean = origin + offsets / count;
    const float squares = arithmetic::at_least(
        sum_over_chunks(tiling,
                        [&](int64_t k) {
                          const float distance = chunk_mean[k] - mean;
                          return chunk_squares[k] + rows(k) * distance * distance;
                        }),
        0);
    if (thread_index() % kWarp == 0) {
      moments[2 * group * tiling.channels + channel] = mean;
      moments[(2 * group + 1) * tiling.channels + channel] = squares / count;
    }
    means += mean;
    variances += squares / (count - 1);
  });
  const auto groups = static_cast<float>(tiling.groups.count);
  add_to_total(tiling, means / groups, batch_mean);
  add_to_total(tiling, variances / groups, batch_variance);
}

template <class P>
__device__ void normalize_chunk(const Tile<P>& tile, const Normalizer<P>& normalized, const P* x,
                                const P* residual, float floor, P* y) {
  struct Loaded {
    P x;
    P residual;
  };
  tile.template walk<2>(
      [&](int64_t i) {
        return Loaded{load_last(x, i), load_last(residual, i, residual != nullptr)};
      },
      [&](int64_t index, const Loaded& in) {
        y[index] = P::from([&](int i) {
          return arithmetic::at_least(normalized(in.x, i) + in.residual[i], floor);
        });
      });
}

template <class P>
__global__ void __launch_bounds__(kThreads, kNormBlocks)
    norm_kernel(Passes passes, NormInputs inputs, const P* x, const P* residual, float floor, P* y,
                float* partials) {
  passes.share<P>(
      [&](const Tiling& tiling, const Tile<P>& tile) { measure_chunk(tiling, tile, x, partials); },
      [&](const Tiling& tiling, const Tile<P>& tile) {
        normalize_chunk(tile, Normalizer<P>(inputs, tiling, tile), x, residual, floor, y);
      });
}

__global__ void __launch_bounds__(kThreads)
    merge_groups_kernel(const float* pairs, const float* weights, int64_t pieces, int64_t channels,
                        bool are_moments, float* pair, float* firsts, float* seconds) {
  for_each_item(channels, [&](int64_t c) {
    arithmetic::merge_groups(pairs, weights, pieces, channels, are_moments, c, pair, firsts,
                             seconds);
  });
}

/// This serves op::BatchNorm and op::FrozenNorm, whose inputs both begin with x, scale, shift and
/// residual.
template <class P>
void launch_norm(const Passes& passes, const Arguments& args, const float* mean,
                 const float* variance, bool relu, const Device& device) {
  using Slot = op::BatchNorm;
  launch(norm_kernel<P>, device, passes.grid<P>(), passes,
         {args.in<float>(Slot::scale), args.in<float>(Slot::shift), mean, variance},
         args.in<P>(Slot::x), args.in<P>(Slot::residual), relu ? 0 : -INFINITY,
         args.out<P>(Slot::y), args.scratch<float>());
}

template <class P>
Kernel batch_norm(const op::BatchNorm& op, const Operation& operation, const Device& device) {
  using Slot = op::BatchNorm;
  const std::vector<Tiling> tilings = tilings_of<P>(operation, op.groups, kNormBlocks, device);
  return {[=, channels = operation.inputs[Slot::x].columns()](const Arguments& args) {
            auto* moments = args.out<float>(Slot::moments);
            launch_in_slabs(
                tilings, args.outputs[Slot::y] != nullptr,
                [&](const Passes& passes) {
                  launch_norm<P>(passes, args, moments, moments + channels, op.relu, device);
                },
                [&](const Tiling& tiling) {
                  launch(merge_moments_kernel, device, {tiling.slab.channels, kWarps}, tiling,
                         args.scratch<float>(), moments, args.out<float>(Slot::mean),
                         args.out<float>(Slot::variance));
                });
          },
          partial_bytes(tilings, kPartials)};
}

}  // namespace

Kernel prepare(const op::BatchNorm& op, const Operation& operation, const Device& device) {
  const TensorType& x = operation.inputs[op::BatchNorm::x];
  return for_pack(x.dtype, x.columns(),
                  [&]<class P>(P) { return batch_norm<P>(op, operation, device); });
}

Kernel prepare(const op::FrozenNorm& op, const Operation& operation, const Device& device) {
  using Slot = op::FrozenNorm;
  const TensorType& x = operation.inputs[Slot::x];
  return for_pack(x.dtype, x.columns(), [&]<class P>(P) -> Kernel {
    const Tiling tiling(x, std::max<int64_t>(1, op.groups), P::kSize, device);
    return {[=](const Arguments& args) {
      const auto* mean = args.in<float>(Slot::mean);
      launch_norm<P>({.second = tiling}, args, mean,
                     op.groups > 0 ? mean + tiling.channels : args.in<float>(Slot::variance),
                     op.relu, device);
    }};
  });
}

Kernel prepare(const op::MergeGroups& op, const Operation& operation, const Device& device) {
  return {[op, device,
           weights = Table(device, std::vector<float>(op.weights.begin(), op.weights.end())),
           channels = operation.inputs[0].columns()](const Arguments& args) {
    launch(merge_groups_kernel, device, grid_for(channels, device), args.in<float>(0),
           weights.data(), std::ssize(op.weights), channels, op.are_moments, args.out<float>(0),
           args.out<float>(1), args.out<float>(2));
  }};
}

}  // namespace passl::cuda
