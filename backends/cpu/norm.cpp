#include <array>

#include "backends/arithmetic.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/norm_tiling.h"
#include "core/operations/norm.h"

namespace passl::cpu {
namespace {

using Chunk = NormTiling::Chunk;
using Block = std::array<double, NormTiling::kChannelBlock>;

/// The coefficients that each group keeps, as fields of a Strips.
enum Coefficient : uint8_t { kMean, kGain, kShift, kDzMean, kSlope };

/// op::BatchNorm, op::BatchNormGrad and op::FrozenNorm all begin with x, scale and shift.
void set_coefficients(const NormTiling& tiling, const Strips& coefficients, const Arguments& args,
                      int64_t group, int64_t c, float mean, float variance) {
  const float gain =
      args.in<float>(op::BatchNorm::scale)[c] * arithmetic::inverse_deviation(variance);
  tiling.spread(coefficients.at(args, group, kMean), c, mean);
  tiling.spread(coefficients.at(args, group, kGain), c, gain);
  tiling.spread(coefficients.at(args, group, kShift), c, args.in<float>(op::BatchNorm::shift)[c]);
}

template <class T>
void normalize(const NormTiling& tiling, const Strips& coefficients, const Arguments& args,
               const Chunk& chunk, bool relu) {
  const T* x = args.in<T>(op::BatchNorm::x);
  const T* residual = args.in<T>(op::BatchNorm::residual);
  T* y = args.out<T>(op::BatchNorm::y);
  if (y == nullptr) return;
  const float* mean = coefficients.at(args, chunk.group, kMean);
  const float* gain = coefficients.at(args, chunk.group, kGain);
  const float* shift = coefficients.at(args, chunk.group, kShift);
  const float floor = relu ? 0 : -INFINITY;
  with_constant<true>(residual != nullptr, [&](auto adds) {
    tiling.walk(chunk, [=](int64_t i, int64_t lane) {
      float value = arithmetic::normalize(to_float(x[i]), mean[lane], gain[lane], shift[lane]);
      if constexpr (adds) value += to_float(residual[i]);
      y[i] = from_float<T>(arithmetic::at_least(value, floor));
    });
  });
}

template <class T>
class Forward {
 public:
  Forward(const op::BatchNorm& op, const TensorType& x)
      : relu_(op.relu),
        tiling_(x, op.groups),
        partials_(tiling_, tiling_.chunk_count(), 3),
        coefficients_(tiling_, op.groups, 3, partials_.end()) {}

  size_t workspace_bytes() const { return coefficients_.end(); }

  void operator()(const Arguments& args) const {
    tiling_.run(
        [&](const Chunk& chunk) { gather(args, chunk); },
        [&](int64_t group, int64_t first, int64_t end) { combine(args, group, first, end); },
        [&](const Chunk& chunk) { normalize<T>(tiling_, coefficients_, args, chunk, relu_); });
    average_groups(args);
  }

 private:
  using Slot = op::BatchNorm;
  enum Partial : uint8_t { kPivot, kSum, kSquares };

  /// Sums distances from the chunk's first pixel. Raw squares would cancel in fp32 whenever a
  /// channel's mean is large beside its deviation.
  void gather(const Arguments& args, const Chunk& chunk) const {
    const T* x = args.in<T>(Slot::x);
    float* pivot = partials_.at(args, chunk.index, kPivot);
    float* sum = partials_.at(args, chunk.index, kSum);
    float* squares = partials_.at(args, chunk.index, kSquares);
    if (chunk.begin == chunk.end) return;
    for (int64_t start = 0; start < tiling_.strip(); start += tiling_.channels()) {
      vector_for(tiling_.channels(), [=, pixel = x + chunk.begin](int64_t c) {
        pivot[start + c] = to_float(pixel[c]);
        sum[start + c] = squares[start + c] = 0;
      });
    }
    tiling_.walk(chunk, [=](int64_t i, int64_t lane) {
      const float distance = to_float(x[i]) - pivot[lane];
      sum[lane] += distance;
      squares[lane] += distance * distance;
    });
    tiling_.fold(sum);
    tiling_.fold(squares);
  }

  void combine(const Arguments& args, int64_t group, int64_t first, int64_t end) const {
    const int64_t first_chunk = group * tiling_.chunks_per_group();
    const float* origin = partials_.at(args, first_chunk, kPivot) + first;
    Block sums{};  // of distances from `origin`
    Block squares{};
    for (int64_t k = first_chunk; k < first_chunk + tiling_.chunks_per_group(); ++k) {
      const Chunk chunk = tiling_.chunk(k);
      const int64_t count = (chunk.end - chunk.begin) / tiling_.channels();
      if (count == 0) break;
      const float* pivot = partials_.at(args, k, kPivot) + first;
      const float* sum = partials_.at(args, k, kSum) + first;
      const float* square = partials_.at(args, k, kSquares) + first;
      vector_for(end - first, [&](int64_t c) {
        const double offset = static_cast<double>(pivot[c]) - origin[c];
        const double offsets = offset * static_cast<double>(count);
        sums[c] += sum[c] + offsets;
        squares[c] += square[c] + offset * (2.0 * sum[c] + offsets);
      });
    }
    float* mean = args.out<float>(Slot::moments) + 2 * group * tiling_.channels();
    float* variance = mean + tiling_.channels();
    for (int64_t c = first; c < end; ++c) {
      const double offset = sums[c - first] / tiling_.population(group);
      const double spread = squares[c - first] / tiling_.population(group) - offset * offset;
      mean[c] = static_cast<float>(origin[c - first] + offset);
      variance[c] = arithmetic::at_least(static_cast<float>(spread), 0);
      set_coefficients(tiling_, coefficients_, args, group, c, mean[c], variance[c]);
    }
  }

  void average_groups(const Arguments& args) const {
    const int64_t channels = tiling_.channels();
    auto* mean = args.out<float>(Slot::mean);
    auto* variance = args.out<float>(Slot::variance);
    std::fill_n(mean, channels, 0);
    std::fill_n(variance, channels, 0);
    const float share = 1 / static_cast<float>(tiling_.groups());
    for (int64_t group = 0; group < tiling_.groups(); ++group) {
      const float* moments = args.out<float>(Slot::moments) + 2 * group * channels;
      const double count = tiling_.population(group);
      const auto unbiased_share = static_cast<float>(share * count / (count - 1));
      vector_for(channels, [=](int64_t c) {
        mean[c] += moments[c] * share;
        variance[c] += moments[channels + c] * unbiased_share;
      });
    }
  }

  bool relu_;
  NormTiling tiling_;
  Strips partials_;
  Strips coefficients_;
};

/// With a residual, the first pass stores dz (the gradient before the ReLU), which is the
/// residual's gradient anyway, and the second reads it back. Without one, both passes work it out
/// from x.
template <class T, bool HasResidual, bool HasMoreDy>
class Backward {
 public:
  Backward(const op::BatchNormGrad& op, const TensorType& x)
      : relu_(op.norm.relu),
        stage_(op.stage),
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
        if (stage_ != Slot::apply) continue;
        const float* averages = args.in<float>(Slot::averages) + 2 * group * channels;
        set_averages(args, group, c, averages[c], averages[channels + c]);
      }
    });
    if (stage_ == Slot::apply) {
      return parallel_for(tiling_.chunk_count(), [&](int64_t i) { apply(args, tiling_.chunk(i)); });
    }
    tiling_.run(
        [&](const Chunk& chunk) { gather(args, chunk); },
        [&](int64_t group, int64_t first, int64_t end) { combine(args, group, first, end); },
        [&](const Chunk& chunk) {
          if (stage_ == Slot::whole) apply(args, chunk);
        });
    add_groups(args, kSum, args.out<float>(Slot::dshift));
    add_groups(args, kProducts, args.out<float>(Slot::dscale));
  }

 private:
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

  void gather(const Arguments& args, const Chunk& chunk) const {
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
    if (stage_ == Slot::measure) {
      args.out<float>(Slot::dx)[place] = static_cast<float>(dz);
      args.out<float>(Slot::dx)[place + tiling_.channels()] = static_cast<float>(product);
      return;
    }
    const float variance = args.in<float>(Slot::moments)[place + tiling_.channels()];
    tiling_.spread(coefficients_.at(args, group, kDzMean), c, dz);
    tiling_.spread(coefficients_.at(args, group, kSlope), c,
                   product * arithmetic::inverse_deviation(variance));
  }

  /// Leaves the group's share of dshift and dscale in the partials of its first chunk.
  void combine(const Arguments& args, int64_t group, int64_t first, int64_t end) const {
    const int64_t first_chunk = group * tiling_.chunks_per_group();
    Block sums{};
    Block products{};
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
      set_averages(args, group, c, sums[c - first] / count, dscale / count);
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
  Slot::Stage stage_;
  NormTiling tiling_;
  Strips partials_;
  Strips coefficients_;
};

}  // namespace

Kernel prepare(const op::BatchNorm& op, const Operation& operation) {
  const TensorType& x = operation.inputs[op::BatchNorm::x];
  return for_type(x.dtype, [&]<class T>(T) { return as_kernel(Forward<T>(op, x)); });
}

Kernel prepare(const op::BatchNormGrad& op, const Operation& operation) {
  using Slot = op::BatchNormGrad;
  const TensorType& x = operation.inputs[Slot::x];
  return for_type(x.dtype, [&]<class T>(T) {
    return with_constant<true>(operation.outputs[Slot::dresidual].present(), [&](auto residual) {
      return with_constant<true>(operation.inputs[Slot::more_dy].present(), [&](auto more_dy) {
        return as_kernel(Backward<T, decltype(residual)::value, more_dy>(op, x));
      });
    });
  });
}

Kernel prepare(const op::FrozenNorm& op, const Operation& operation) {
  using Slot = op::FrozenNorm;
  const NormTiling tiling(operation.inputs[Slot::x], std::max<int64_t>(1, op.groups));
  const Strips coefficients(tiling, tiling.groups(), 3);
  return for_type(operation.inputs[Slot::x].dtype, [&]<class T>(T) -> Kernel {
    return {[=](const Arguments& args) {
              parallel_for(tiling.groups(), [&](int64_t group) {
                const float* mean = args.in<float>(Slot::mean) + 2 * group * tiling.channels();
                const float* variance =
                    op.groups > 0 ? mean + tiling.channels() : args.in<float>(Slot::variance);
                for (int64_t c = 0; c < tiling.channels(); ++c)
                  set_coefficients(tiling, coefficients, args, group, c, mean[c], variance[c]);
              });
              parallel_for(tiling.chunk_count(), [&](int64_t i) {
                normalize<T>(tiling, coefficients, args, tiling.chunk(i), op.relu);
              });
            },
            coefficients.end()};
  });
}

Kernel prepare(const op::MergeGroups& op, const Operation& operation) {
  return {[are_moments = op.are_moments,
           weights = std::vector<float>(op.weights.begin(), op.weights.end()),
           channels = operation.inputs[0].columns()](const Arguments& args) {
    for (int64_t c = 0; c < channels; ++c) {
      arithmetic::merge_groups(args.in<float>(0), weights.data(), std::ssize(weights), channels,
                               are_moments, c, args.out<float>(0), args.out<float>(1),
                               args.out<float>(2));
    }
  }};
}

}  // namespace passl::cpu
