#pragma once

// What the forward and backward CUDA kernels of batch-norm share.

#include "backends/arithmetic/norm.h"
#include "backends/cuda/kernels/norm/passes.cuh"

namespace passl::cuda {

/// The device addresses of batch-norm's per-channel inputs.
struct NormInputs {
  const float* scale;
  const float* shift;
  const float* mean;  // the first group's; each further group is 2 * channels floats on
  const float* variance;
};

/// Normalises one thread's channels. The forward and backward passes share this code, so they agree
/// on which values the ReLU lets through.
template <class P>
struct Normalizer {
  using Floats = typename P::Floats;

  /// The tile must be active.
  __device__ Normalizer(const NormInputs& inputs, const Tiling& tiling, const Tile<P>& tile)
      : mean(of_group(inputs.mean, tiling, tile)), shift(of_channels(inputs.shift, tile)) {
    const Floats scale = of_channels(inputs.scale, tile);
    const Floats variance = of_group(inputs.variance, tiling, tile);
    gain =
        Floats::from([&](int i) { return scale[i] * arithmetic::inverse_deviation(variance[i]); });
  }

  __device__ static Floats of_channels(const float* values, const Tile<P>& tile) {
    return reinterpret_cast<const Floats*>(values)[tile.pack];
  }
  __device__ static Floats of_group(const float* values, const Tiling& tiling,
                                    const Tile<P>& tile) {
    return of_channels(values + 2 * tile.group * tiling.channels, tile);
  }

  __device__ float operator()(const P& x, int i) const {
    return arithmetic::normalize(x[i], mean[i], gain[i], shift[i]);
  }

  Floats mean;
  Floats gain;
  Floats shift;
};

}  // namespace passl::cuda
