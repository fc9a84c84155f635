// The CPU kernels that take one token at a time: layer norm and its gradient, splicing and
// selection.

#include "core/operations/tokens.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/kernels.h"
#include "backends/cpu/layers/chunk_sums.h"
#include "backends/cpu/staging.h"
#include "core/operations/layer_norm.h"

namespace passl::cpu {
namespace {

/// Calls `body(Lanes, row)` for each row of a matrix, on all cores.
template <class Body>
void for_each_token(int64_t rows, int64_t channels, const Body& body) {
  const int64_t run = ceil_div(kTaskElements, channels);
  parallel_for_lanes(ceil_div(rows, run), [&](auto lanes, int64_t task) {
    for (int64_t row = task * run; row < std::min(rows, (task + 1) * run); ++row) body(lanes, row);
  });
}

/// What normalises a token. The mean is in two parts, since the first has a rounding error that
/// matters when it is large.
struct TokenMoments {
  template <class V>
  V normalized(const V& x) const {
    return (x - mean - error) * factor;
  }

  float mean;
  float error;
  float factor;
};

/// Measures the token whose first element is `at`.
template <int N>
TokenMoments measure_token(const Activations& x, int64_t at, int64_t channels, float epsilon) {
  const auto count = static_cast<float>(channels);
  Vector<N> sums{};
  for (int64_t c = 0; c < channels; c += N) sums += x.read<N>(at + c, channels - c);
  const float mean = sum_of_lanes<N>(sums) / count;

  Vector<N> lane_numbers{};
  for (int i = 0; i < N; ++i) lane_numbers[i] = static_cast<float>(i);
  Vector<N> errors{};
  Vector<N> squares{};
  for (int64_t c = 0; c < channels; c += N) {
    Vector<N> difference = x.read<N>(at + c, channels - c) - mean;
    if (channels - c < N)
      difference = lane_numbers < static_cast<float>(channels - c) ? difference : Vector<N>{};
    errors += difference;
    squares += difference * difference;
  }
  const float error = sum_of_lanes<N>(errors) / count;
  const float variance = std::max(sum_of_lanes<N>(squares) / count - error * error, 0.0F);
  return {.mean = mean, .error = error, .factor = 1 / std::sqrt(variance + epsilon)};
}

template <int N>
void normalize_token(const Arguments& args, DType dtype, int64_t at, int64_t channels,
                     float epsilon) {
  const Activations x(args.inputs[op::LayerNorm::x], dtype);
  const Activations y(args.outputs[0], dtype);
  const TokenMoments moments = measure_token<N>(x, at, channels, epsilon);

  const auto* scale = args.in<float>(op::LayerNorm::scale);
  const auto* shift = args.in<float>(op::LayerNorm::shift);
  for (int64_t c = 0; c < channels; c += N) {
    const int64_t left = channels - c;
    const Vector<N> normalized = moments.normalized(x.read<N>(at + c, left));
    y.write<N>(at + c, normalized * load_first<N>(scale + c, left) + load_first<N>(shift + c, left),
               left);
  }
}

/// `sums` are those of the scale's gradient, and then of the shift's.
template <int N>
void pass_token_back(const Arguments& args, DType dtype, int64_t at, int64_t channels,
                     float epsilon, float* sums) {
  using Slot = op::LayerNormGrad;
  const Activations x(args.inputs[Slot::x], dtype);
  const Activations dy(args.inputs[Slot::dy], dtype);
  const Activations added(args.inputs[Slot::added], dtype);
  const Activations dx(args.outputs[Slot::dx], dtype);
  const auto* scale = args.in<float>(Slot::scale);
  const TokenMoments moments = measure_token<N>(x, at, channels, epsilon);

  Vector<N> totals{};
  Vector<N> correlations{};
  for (int64_t c = 0; c < channels; c += N) {
    const int64_t left = channels - c;
    const Vector<N> gradient = dy.read<N>(at + c, left);
    const Vector<N> product = gradient * moments.normalized(x.read<N>(at + c, left));
    store_first<N>(sums + c, load_first<N>(sums + c, left) + product, left);
    store_first<N>(sums + channels + c, load_first<N>(sums + channels + c, left) + gradient, left);
    totals += gradient * load_first<N>(scale + c, left);
    correlations += product * load_first<N>(scale + c, left);
  }
  const float average = sum_of_lanes<N>(totals) / static_cast<float>(channels);
  const float correlation = sum_of_lanes<N>(correlations) / static_cast<float>(channels);
  for (int64_t c = 0; c < channels; c += N) {
    const int64_t left = channels - c;
    const Vector<N> centred = dy.read<N>(at + c, left) * load_first<N>(scale + c, left) - average -
                              correlation * moments.normalized(x.read<N>(at + c, left));
    dx.write<N>(at + c,
                centred * moments.factor + (added ? added.read<N>(at + c, left) : Vector<N>{}),
                left);
  }
}

template <int N>
void splice_token(const Arguments& args, DType dtype, const op::SpliceSizes& sizes, int64_t first,
                  int64_t row) {
  const Activations x(args.inputs[op::SpliceTokens::x], dtype);
  const Activations y(args.outputs[0], dtype);
  const auto* prefix = args.in<float>(op::SpliceTokens::prefix);
  const auto* positions = args.in<float>(op::SpliceTokens::positions);
  const int64_t channels = sizes.channels;
  const int64_t token = row % sizes.taken;
  const int64_t source = first + token;
  const int64_t row_of_x = row / sizes.taken * sizes.given + source - sizes.prefix;
  const bool is_inside = source >= 0 && source < sizes.prefix + sizes.given;
  for (int64_t c = 0; c < channels; c += N) {
    Vector<N> value{};
    if (is_inside) {
      value = source < sizes.prefix ? load_first<N>(prefix + source * channels + c, channels - c)
                                    : x.read<N>(row_of_x * channels + c, channels - c);
    }
    if (positions != nullptr)
      value += load_first<N>(positions + token * channels + c, channels - c);
    y.write<N>(row * channels + c, value, channels - c);
  }
}

}  // namespace

Kernel prepare(const op::LayerNorm& op, const Operation& operation) {
  const TensorType& y = operation.outputs[0];
  return {[dtype = Activations::type_of(y), rows = y.rows(), channels = y.columns(),
           epsilon = static_cast<float>(op.epsilon)](const Arguments& args) {
    for_each_token(rows, channels, [&](auto lanes, int64_t row) {
      normalize_token<lanes>(args, dtype, row * channels, channels, epsilon);
    });
  }};
}

Kernel prepare(const op::LayerNormGrad& op, const Operation& operation) {
  const TensorType& dx = operation.outputs[0];
  const auto sums = ChunkSums::of_tokens(dx.rows(), 2 * dx.columns());
  return {[sums, dtype = Activations::type_of(dx), channels = dx.columns(),
           epsilon = static_cast<float>(op.norm.epsilon)](const Arguments& args) {
            auto* const all = args.scratch<float>();
            sums.run(all, [&](auto lanes, int64_t row, float* own) {
              pass_token_back<lanes>(args, dtype, row * channels, channels, epsilon, own);
            });
            sums.add_up(all, 0, channels, args.out<float>(op::LayerNormGrad::dscale));
            sums.add_up(all, channels, channels, args.out<float>(op::LayerNormGrad::dshift));
          },
          sums.bytes()};
}

Kernel prepare(const op::SelectTokens& op, const Operation& operation) {
  const op::SelectionSizes sizes(op, operation);
  return {[op, sizes,
           bytes = sizes.channels * size_of(operation.outputs[0].dtype)](const Arguments& args) {
    parallel_for(sizes.images, [&](int64_t image) {
      std::byte* const y = args.outputs[0];
      if (op.scatters)
        std::fill_n(y + image * sizes.tokens * bytes, sizes.tokens * bytes, std::byte{});
      for (int64_t few = image * sizes.selected; few < (image + 1) * sizes.selected; ++few) {
        const int64_t many = image * sizes.tokens +
                             static_cast<int64_t>(args.in<float>(op::SelectTokens::places)[few]);
        std::copy_n(args.inputs[op::SelectTokens::x] + (op.scatters ? few : many) * bytes, bytes,
                    y + (op.scatters ? many : few) * bytes);
      }
    });
  }};
}

Kernel prepare(const op::SpliceTokens& op, const Operation& operation) {
  return {[op, dtype = Activations::type_of(operation.outputs[0]),
           sizes = op::SpliceSizes(operation)](const Arguments& args) {
    for_each_token(sizes.images * sizes.taken, sizes.channels, [&](auto lanes, int64_t row) {
      splice_token<lanes>(args, dtype, sizes, op.first, row);
    });
  }};
}

}  // namespace passl::cpu
