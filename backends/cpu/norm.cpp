// The CPU kernels of batch-norm's forward pass: op::BatchNorm, op::FrozenNorm and op::MergeGroups.

#include "backends/arithmetic/norm.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/kernels.h"
#include "backends/cpu/norm_tiling.h"
#include "core/operations/norm.h"

namespace passl::cpu {
namespace {

using Chunk = NormTiling::Chunk;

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
class NormForward {
 public:
  NormForward(const op::BatchNorm& op, const TensorType& x)
      : relu_(op.relu),
        tiling_(x, op.groups),
        partials_(tiling_, tiling_.chunk_count(), 3),
        coefficients_(tiling_, op.groups, 3, partials_.end()) {}

  size_t workspace_bytes() const { return coefficients_.end(); }

  void operator()(const Arguments& args) const {
    tiling_.run(
        [&](const Chunk& chunk) { sum_chunk(args, chunk); },
        [&](int64_t group, int64_t first, int64_t end) { combine(args, group, first, end); },
        [&](const Chunk& chunk) { normalize<T>(tiling_, coefficients_, args, chunk, relu_); });
    average_groups(args);
  }

 private:
  using Slot = op::BatchNorm;
  enum Partial : uint8_t { kPivot, kSum, kSquares };

  /// Sums each channel's distances from the chunk's first pixel, and their squares. Sums of raw
  /// squares would cancel in fp32 whenever a channel's mean is much larger than its deviation.
  void sum_chunk(const Arguments& args, const Chunk& chunk) const {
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

  /// Merges the chunks of a group into the mean and variance of channels [first, end).
  void combine(const Arguments& args, int64_t group, int64_t first, int64_t end) const {
    const int64_t first_chunk = group * tiling_.chunks_per_group();
    const float* origin = partials_.at(args, first_chunk, kPivot) + first;
    ChannelSums sums{};  // sums of the distances from `origin`
    ChannelSums squares{};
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
      const double biased = squares[c - first] / tiling_.population(group) - offset * offset;
      mean[c] = static_cast<float>(origin[c - first] + offset);
      variance[c] = arithmetic::at_least(static_cast<float>(biased), 0);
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

}  // namespace

Kernel prepare(const op::BatchNorm& op, const Operation& operation) {
  const TensorType& x = operation.inputs[op::BatchNorm::x];
  return for_type(x.dtype, [&]<class T>(T) { return as_kernel(NormForward<T>(op, x)); });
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
