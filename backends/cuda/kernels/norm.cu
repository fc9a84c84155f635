// The CUDA kernels of batch-norm's forward pass: op::BatchNorm, op::FrozenNorm and op::MergeGroups.

#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/kernels/norm.cuh"
#include "core/operations/norm.h"

namespace passl::cuda {
namespace {

enum Partial : uint8_t { kMean, kSquares, kPartials };

/// Computes each chunk's mean, and its sum of squared distances from that mean. It accumulates
/// distances from the chunk's first pixel, because raw squares would cancel where the mean is much
/// larger than the deviation.
template <class P>
__global__ void __launch_bounds__(kThreads)
    chunk_moments_kernel(Tiling tiling, const P* x, float* partials) {
  const Tile<P> tile(tiling, Order::backwards);
  const P* first_pixel = x + tile.first_row * tiling.packs;
  const P pivot = tile.is_active() ? first_pixel[tile.pack] : P{};
  typename P::Floats sums{};
  typename P::Floats squares{};
  tile.template walk<4>([&](int64_t i) { return x[i]; },
                        [&](int64_t /*index*/, const P& value) {
                          for_each_lane<P>([&](int i) {
                            const float distance = value[i] - pivot[i];
                            sums.elements[i] += distance;
                            squares.elements[i] += distance * distance;
                          });
                        });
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

/// Merges the chunks' moments as in Chan et al. (1979). Each block takes one channel, and each warp
/// one group at a time.
__global__ void __launch_bounds__(kThreads)
    merge_moments_kernel(Tiling tiling, const float* partials, float* moments, float* batch_mean,
                         float* batch_variance) {
  const int64_t channel = blockIdx.x;
  float means = 0;
  float variances = 0;
  for (int64_t group = thread_index() / kWarp; group < tiling.groups.count; group += kWarps) {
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
  }
  means = across_warps(means);
  variances = across_warps(variances);
  if (thread_index() != 0) return;
  batch_mean[channel] = means / static_cast<float>(tiling.groups.count);
  batch_variance[channel] = variances / static_cast<float>(tiling.groups.count);
}

template <class P>
__global__ void __launch_bounds__(kThreads)
    normalize_kernel(Tiling tiling, NormInputs inputs, const P* x, const P* residual, float floor,
                     P* y) {
  const Tile<P> tile(tiling, Order::forwards);
  if (!tile.is_active()) return;
  const Normalizer<P> normalized(inputs, tiling, tile);
  struct Loaded {
    P x;
    P residual;
  };
  tile.template walk<2>(
      [&](int64_t i) { return Loaded{x[i], residual != nullptr ? residual[i] : P{}}; },
      [&](int64_t index, const Loaded& in) {
        y[index] = P::from([&](int i) {
          return arithmetic::at_least(normalized(in.x, i) + in.residual[i], floor);
        });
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
void normalize(const Tiling& tiling, const Arguments& args, const float* mean,
               const float* variance, bool relu, const Device& device) {
  using Slot = op::BatchNorm;
  launch(normalize_kernel<P>, device, {tiling.blocks()}, tiling,
         {args.in<float>(Slot::scale), args.in<float>(Slot::shift), mean, variance},
         args.in<P>(Slot::x), args.in<P>(Slot::residual), relu ? 0 : -INFINITY,
         args.out<P>(Slot::y));
}

template <class P>
Kernel batch_norm(const op::BatchNorm& op, const TensorType& x, const Device& device) {
  using Slot = op::BatchNorm;
  const Tiling tiling(x, op.groups, P::kSize, device);
  return {[=](const Arguments& args) {
            auto* moments = args.out<float>(Slot::moments);
            launch(chunk_moments_kernel<P>, device, {tiling.blocks(), Tile<P>::kSharedFloats},
                   tiling, args.in<P>(Slot::x), args.scratch<float>());
            launch(merge_moments_kernel, device, {tiling.channels, kWarps}, tiling,
                   args.scratch<float>(), moments, args.out<float>(Slot::mean),
                   args.out<float>(Slot::variance));
            if (args.outputs[Slot::y] == nullptr) return;
            normalize<P>(tiling, args, moments, moments + tiling.channels, op.relu, device);
          },
          tiling.partial_bytes(kPartials)};
}

}  // namespace

Kernel prepare(const op::BatchNorm& op, const Operation& operation, const Device& device) {
  const TensorType& x = operation.inputs[op::BatchNorm::x];
  return for_pack(x.dtype, x.columns(), [&]<class P>(P) { return batch_norm<P>(op, x, device); });
}

Kernel prepare(const op::FrozenNorm& op, const Operation& operation, const Device& device) {
  using Slot = op::FrozenNorm;
  const TensorType& x = operation.inputs[Slot::x];
  return for_pack(x.dtype, x.columns(), [&]<class P>(P) -> Kernel {
    const Tiling tiling(x, std::max<int64_t>(1, op.groups), P::kSize, device);
    return {[=](const Arguments& args) {
      const auto* mean = args.in<float>(Slot::mean);
      normalize<P>(tiling, args, mean,
                   op.groups > 0 ? mean + tiling.channels : args.in<float>(Slot::variance), op.relu,
                   device);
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
