// The CPU kernel of op::BatchNormGrad.

#include <algorithm>
#include <cmath>

#include "backends/arithmetic/norm.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/norm_tiling.h"
#include "core/operations/norm.h"

namespace passl::cpu {
namespace {

/// The kernel makes two passes over the data, and both need dz, the gradient before the ReLU. With
/// a residual, the first pass stores dz, which is the residual's gradient anyway, and the second
/// reads it back. Without one, both passes compute it from x.
template <class T, bool HasResidual, bool HasMoreDy>
class NormBackward {
 public:
  NormBackward(const op::BatchNormGrad& op, const TensorType& x)
      : relu_(op.norm.relu),
        mode_(op.mode),
        tiling_(x, op.norm.groups),
        partials_(tiling_, tiling_.chunk_count(), 2),
        coefficients_(tiling_, op.norm.groups, 5, partials_.end()) {}

  size_t workspace_bytes() const { return coefficients_.end(); }

  void operator()(const Arguments& args) const {
    const int64_t channels = tiling_.channels();
    parallel_for(tiling_.groups(), [&](int64_t group) {
      const float* moments = args.in<float>(Slot::moments) + 2 * group * channels;
      for (int64_t c = 0; c < channels; ++c) {
        set_coefficients(tiling_, coefficients_, args, group, c, moments[c], moments[channels + c]);
        if (mode_ != Slot::apply) continue;
        const float* averages = args.in<float>(Slot::averages) + 2 * group * channels;
        set_averages(args, group, c, averages[c], averages[channels + c]);
      }
    });
    if (mode_ == Slot::apply) {
      return parallel_for(tiling_.chunk_count(), [&](int64_t i) { apply(args, tiling_.chunk(i)); });
    }
    tiling_.run(
        [&](const Chunk& chunk) { sum_chunk(args, chunk); },
        [&](int64_t group, int64_t first, int64_t end) { combine(args, group, first, end); },
        [&](const Chunk& chunk) {
          if (mode_ != Slot::measure) apply(args, chunk);
        });
    add_groups(args, kSum, args.out<float>(Slot::dshift));
    add_groups(args, kProducts, args.out<float>(Slot::dscale));
  }

 private:
  using Chunk = NormTiling::Chunk;
  using Slot = op::BatchNormGrad;
  enum Partial : uint8_t { kSum, kProducts };

  /// Returns dz as a function of (element, lane).
  auto before_relu(const Arguments& args, int64_t group) const {
    return [x = args.in<T>(Slot::x), y = args.in<T>(Slot::y), dy = args.in<T>(Slot::dy),
            more_dy = args.in<T>(Slot::more_dy), mean = coefficients_.at(args, group, kMean),
            gain = coefficients_.at(args, group, kGain),
            shift = coefficients_.at(args, group, kShift),
            floor = relu_ ? 0 : -INFINITY](int64_t i, int64_t lane) {
      const float incoming = HasMoreDy ? to_float(dy[i]) + to_float(more_dy[i]) : to_float(dy[i]);
      const float output =
          HasResidual ? to_float(y[i])
                      : arithmetic::normalize(to_float(x[i]), mean[lane], gain[lane], shift[lane]);
      return output <= floor ? 0 : incoming;
    };
  }

  void sum_chunk(const Arguments& args, const Chunk& chunk) const {
    const T* x = args.in<T>(Slot::x);
    T* dresidual = args.out<T>(Slot::dresidual);
    const float* mean = coefficients_.at(args, chunk.group, kMean);
    float* sum = partials_.at(args, chunk.index, kSum);
    float* products = partials_.at(args, chunk.index, kProducts);
    std::fill_n(sum, tiling_.strip(), 0);
    std::fill_n(products, tiling_.strip(), 0);
    tiling_.walk(chunk, [=, dz_at = before_relu(args, chunk.group)](int64_t i, int64_t lane) {
      const float dz = dz_at(i, lane);
      sum[lane] += dz;
      products[lane] += dz * (to_float(x[i]) - mean[lane]);
      if constexpr (HasResidual) dresidual[i] = from_float<T>(dz);
    });
    tiling_.fold(sum);
    tiling_.fold(products);
  }

  void set_averages(const Arguments& args, int64_t group, int64_t c, double dz,
                    double product) const {
    const int64_t place = 2 * group * tiling_.channels() + c;
    if (mode_ == Slot::measure) {
      args.out<float>(Slot::dx)[place] = static_cast<float>(dz);
      args.out<float>(Slot::dx)[place + tiling_.channels()] = static_cast<float>(product);
      return;
    }
    const float variance = args.in<float>(Slot::moments)[place + tiling_.channels()];
    tiling_.fill_lanes(coefficients_.at(args, group, kDzMean), c, dz);
    tiling_.fill_lanes(coefficients_.at(args, group, kSlope), c,
                       product * arithmetic::inverse_deviation(variance));
  }

  /// Merges the chunks of a group for channels [first, end). The group's terms of dshift and dscale
  /// are left in the partial sums of its first chunk.
  void combine(const Arguments& args, int64_t group, int64_t first, int64_t end) const {
    const int64_t first_chunk = group * tiling_.chunks_per_group();
    ChannelSums sums{};
    ChannelSums products{};
    for (int64_t k = first_chunk; k < first_chunk + tiling_.chunks_per_group(); ++k) {
      const float* sum = partials_.at(args, k, kSum) + first;
      const float* product = partials_.at(args, k, kProducts) + first;
      vector_for(end - first, [&](int64_t c) {
        sums[c] += sum[c];
        products[c] += product[c];
      });
    }
    const float* variance = args.in<float>(Slot::moments) + (2 * group + 1) * tiling_.channels();
    const double count = tiling_.population(group);
    for (int64_t c = first; c < end; ++c) {
      const double inverse = arithmetic::inverse_deviation(variance[c]);
      const double dscale = products[c - first] * inverse;
      if (mode_ == Slot::frozen) {
        set_averages(args, group, c, 0, 0);
      } else {
        set_averages(args, group, c, sums[c - first] / count, dscale / count);
      }
      partials_.at(args, first_chunk, kSum)[c] = static_cast<float>(sums[c - first]);
      partials_.at(args, first_chunk, kProducts)[c] = static_cast<float>(dscale);
    }
  }

  void apply(const Arguments& args, const Chunk& chunk) const {
    const T* x = args.in<T>(Slot::x);
    const T* dresidual = args.out<T>(Slot::dresidual);
    T* dx = args.out<T>(Slot::dx);
    const float* mean = coefficients_.at(args, chunk.group, kMean);
    const float* gain = coefficients_.at(args, chunk.group, kGain);
    const float* dz_mean = coefficients_.at(args, chunk.group, kDzMean);
    const float* slope = coefficients_.at(args, chunk.group, kSlope);
    tiling_.walk(chunk, [=, dz_at = before_relu(args, chunk.group)](int64_t i, int64_t lane) {
      const float dz = HasResidual ? to_float(dresidual[i]) : dz_at(i, lane);
      dx[i] = from_float<T>(arithmetic::normalize_gradient(dz, to_float(x[i]), mean[lane],
                                                           gain[lane], dz_mean[lane], slope[lane]));
    });
  }

  void add_groups(const Arguments& args, Partial partial, float* total) const {
    std::fill_n(total, tiling_.channels(), 0);
    for (int64_t group = 0; group < tiling_.groups(); ++group) {
      const float* share = partials_.at(args, group * tiling_.chunks_per_group(), partial);
      vector_for(tiling_.channels(), [=](int64_t c) { total[c] += share[c]; });
    }
  }

  bool relu_;
  Slot::Mode mode_;
  NormTiling tiling_;
  Strips partials_;
  Strips coefficients_;
};

}  // namespace

Kernel prepare(const op::BatchNormGrad& op, const Operation& operation) {
  using Slot = op::BatchNormGrad;
  const TensorType& x = operation.inputs[Slot::x];
  return for_type(x.dtype, [&]<class T>(T) {
    return with_constant<true>(operation.outputs[Slot::dresidual].present(), [&](auto residual) {
      return with_constant<true>(operation.inputs[Slot::more_dy].present(), [&](auto more_dy) {
        return as_kernel(NormBackward<T, decltype(residual)::value, more_dy>(op, x));
      });
    });
  });
}

}  // namespace passl::cpu
