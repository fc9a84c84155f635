// The CPU kernels that take one token at a time: op::LayerNorm and op::SpliceTokens.

#include "core/operations/tokens.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/kernels.h"
#include "backends/cpu/layers/staging.h"
#include "core/operations/layer_norm.h"

namespace passl::cpu {
namespace {

template <int N>
float sum_of_lanes(const Vector<N>& vector) {
  if constexpr (N == 4) {
    return (vector[0] + vector[2]) + (vector[1] + vector[3]);
  } else {
    std::array<float, N> lanes;
    store(lanes.data(), vector);
    return sum_of_lanes<N / 2>(load<N / 2>(lanes.data()) + load<N / 2>(&lanes[N / 2]));
  }
}

/// Calls `body(Lanes, row)` for each row of a matrix, on all cores.
template <class Body>
void for_each_token(int64_t rows, int64_t channels, const Body& body) {
  const int64_t run = ceil_div(kTaskElements, channels);
  parallel_for_lanes(ceil_div(rows, run), [&](auto lanes, int64_t task) {
    for (int64_t row = task * run; row < std::min(rows, (task + 1) * run); ++row) body(lanes, row);
  });
}

/// Normalises the token whose first element is `at`.
template <int N>
void normalize_token(const Arguments& args, DType dtype, int64_t at, int64_t channels,
                     float epsilon) {
  const Activations x(args.inputs[op::LayerNorm::x], dtype);
  const Activations y(args.outputs[0], dtype);
  const auto count = static_cast<float>(channels);
  Vector<N> sums{};
  for (int64_t c = 0; c < channels; c += N) sums += x.read<N>(at + c, channels - c);
  const float mean = sum_of_lanes<N>(sums) / count;

  // The differences from the mean also measure its rounding error, which matters when it is large.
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
  const float factor = 1 / std::sqrt(variance + epsilon);

  const auto* scale = args.in<float>(op::LayerNorm::scale);
  const auto* shift = args.in<float>(op::LayerNorm::shift);
  for (int64_t c = 0; c < channels; c += N) {
    const int64_t left = channels - c;
    const Vector<N> normalized = (x.read<N>(at + c, left) - mean - error) * factor;
    y.write<N>(at + c, normalized * load_first<N>(scale + c, left) + load_first<N>(shift + c, left),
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
  for (int64_t c = 0; c < channels; c += N) {
    Vector<N> value = source < sizes.prefix
                          ? load_first<N>(prefix + source * channels + c, channels - c)
                          : x.read<N>(row_of_x * channels + c, channels - c);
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

Kernel prepare(const op::SpliceTokens& op, const Operation& operation) {
  return {[op, dtype = Activations::type_of(operation.outputs[0]),
           sizes = op::SpliceSizes(operation)](const Arguments& args) {
    for_each_token(sizes.images * sizes.taken, sizes.channels, [&](auto lanes, int64_t row) {
      splice_token<lanes>(args, dtype, sizes, op.first, row);
    });
  }};
}

}  // namespace passl::cpu
