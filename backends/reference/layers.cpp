// The reference definitions of the layers of transformers and ConvNeXts.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "backends/reference/operations.h"
#include "core/graph/extents.h"
#include "core/operations/depthwise.h"
#include "core/operations/layer_norm.h"
#include "core/operations/linear.h"
#include "core/operations/tokens.h"

namespace passl::reference {
namespace {

double element_or(std::span<const double> optional, int64_t index, double otherwise) {
  return optional.empty() ? otherwise : optional[index];
}

double activated(op::Linear::Activation activation, double v) {
  switch (activation) {
    case op::Linear::gelu: return v * (1 + std::erf(v / std::numbers::sqrt2)) / 2;
    case op::Linear::tanh_gelu:
      return v * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (v + 0.044715 * v * v * v))) / 2;
    case op::Linear::quick_gelu: return v / (1 + std::exp(-1.702 * v));
    case op::Linear::silu: return v / (1 + std::exp(-v));
    case op::Linear::identity: break;
  }
  return v;
}

/// Returns the elements of a Linear's x that one row of its y depends on, in the weight's order.
std::vector<double> linear_inputs(const Call& call, const op::LinearSizes& sizes, int64_t row) {
  const auto x = call.in(op::Linear::x);
  if (sizes.patch == 1) return {x.begin() + row * sizes.depth, x.begin() + (row + 1) * sizes.depth};
  const Extents in(call.in_type(op::Linear::x));
  const Extents out(call.out_type());
  const int64_t top = row % out.pixels() / out.width * sizes.patch;
  const int64_t left = row % out.width * sizes.patch;
  std::vector<double> values;
  for (int64_t i = 0; i < sizes.patch; ++i) {
    const auto line =
        x.subspan(in.index(row / out.pixels(), top + i, left), sizes.patch * in.channels);
    values.insert(values.end(), line.begin(), line.end());
  }
  return values;
}

/// Returns one head's queries (part 0), keys (1) or values (2), with a row for each token.
std::vector<std::vector<double>> head_vectors(const Call& call, const op::AttentionSizes& sizes,
                                              int64_t image, int64_t head, int64_t part) {
  const int64_t half = sizes.head_width / 2;
  std::vector<std::vector<double>> rows;
  for (int64_t token = 0; token < sizes.tokens; ++token) {
    const auto given =
        call.in(op::Attention::qkv)
            .subspan((((image * sizes.tokens + token) * 3 + part) * sizes.heads + head) *
                         sizes.head_width,
                     sizes.head_width);
    std::vector<double>& row = rows.emplace_back(given.begin(), given.end());
    const int64_t position = token - (sizes.tokens - sizes.rotated);
    if (part == 2 || position < 0) continue;
    for (int64_t i = 0; i < half; ++i) {
      const double cosine = call.in(op::Attention::cosines)[position * half + i];
      const double sine = call.in(op::Attention::sines)[position * half + i];
      row[i] = given[i] * cosine - given[i + half] * sine;
      row[i + half] = given[i + half] * cosine + given[i] * sine;
    }
  }
  return rows;
}

/// Returns the softmax of a query's scaled dot products with all keys.
std::vector<double> attention_weights(const std::vector<double>& query,
                                      const std::vector<std::vector<double>>& keys) {
  std::vector<double> weights;
  weights.reserve(keys.size());
  for (const std::vector<double>& key : keys) {
    weights.push_back(std::inner_product(query.begin(), query.end(), key.begin(), 0.0) /
                      std::sqrt(static_cast<double>(query.size())));
  }
  const double largest = std::ranges::max(weights);
  for (double& weight : weights) weight = std::exp(weight - largest);
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= total;
  return weights;
}

}  // namespace

void run(const op::Linear& op, const Call& call) {
  const op::LinearSizes sizes(call.operation);
  const auto weight = call.in(op::Linear::weight);
  const auto bias = call.in(op::Linear::bias);
  const auto scale = call.in(op::Linear::scale);
  const auto residual = call.in(op::Linear::residual);
  const auto y = call.out();
  for (int64_t row = 0; row < sizes.rows; ++row) {
    const std::vector<double> x = linear_inputs(call, sizes, row);
    const auto product = [&](int64_t k) {
      return std::inner_product(x.begin(), x.end(), &weight[k * sizes.depth],
                                element_or(bias, k, 0));
    };
    for (int64_t k = 0; k < sizes.columns; ++k) {
      const double value =
          activated(op.activation, product(k)) * (op.gated ? product(sizes.columns + k) : 1);
      const int64_t at = row * sizes.columns + k;
      y[at] = value * element_or(scale, k, 1) + element_or(residual, at, 0);
    }
  }
}

void run(const op::LayerNorm& op, const Call& call) {
  const int64_t channels = call.out_type().columns();
  const auto count = static_cast<double>(channels);
  const auto scale = call.in(op::LayerNorm::scale);
  const auto shift = call.in(op::LayerNorm::shift);
  for (int64_t row = 0; row < call.out_type().rows(); ++row) {
    const auto x = call.in(op::LayerNorm::x).subspan(row * channels, channels);
    const auto y = call.out().subspan(row * channels, channels);
    const double mean = std::accumulate(x.begin(), x.end(), 0.0) / count;
    double variance = 0;
    for (const double value : x) variance += (value - mean) * (value - mean) / count;
    for (int64_t c = 0; c < channels; ++c)
      y[c] = (x[c] - mean) / std::sqrt(variance + op.epsilon) * scale[c] + shift[c];
  }
}

void run(const op::DepthwiseConv& /*op*/, const Call& call) {
  const Extents sizes(call.out_type());
  const Extents filters(call.in_type(op::DepthwiseConv::weight));
  const auto x = call.in(op::DepthwiseConv::x);
  const auto weight = call.in(op::DepthwiseConv::weight);
  const auto bias = call.in(op::DepthwiseConv::bias);
  const auto y = call.out();
  for (int64_t at = 0; at < std::ssize(y); ++at) {
    const int64_t channel = at % sizes.channels;
    const int64_t pixel = at / sizes.channels % sizes.pixels();
    const int64_t image = at / sizes.channels / sizes.pixels();
    y[at] = element_or(bias, channel, 0);
    for (int64_t i = 0; i < filters.height; ++i) {
      for (int64_t j = 0; j < filters.width; ++j) {
        const int64_t row = pixel / sizes.width + i - filters.height / 2;
        const int64_t column = pixel % sizes.width + j - filters.width / 2;
        if (row < 0 || row >= sizes.height || column < 0 || column >= sizes.width) continue;
        y[at] += x[sizes.index(image, row, column, channel)] * weight[filters.index(channel, i, j)];
      }
    }
  }
}

void run(const op::SpliceTokens& op, const Call& call) {
  const op::SpliceSizes sizes(call.operation);
  const auto prefix = call.in(op::SpliceTokens::prefix);
  const auto positions = call.in(op::SpliceTokens::positions);
  const int64_t given = sizes.given * sizes.channels;
  const int64_t taken = sizes.taken * sizes.channels;
  for (int64_t image = 0; image < sizes.images; ++image) {
    const auto x = call.in(op::SpliceTokens::x).subspan(image * given, given);
    const auto y = call.out().subspan(image * taken, taken);
    std::vector<double> joined(prefix.begin(), prefix.end());
    joined.insert(joined.end(), x.begin(), x.end());
    for (int64_t i = 0; i < taken; ++i)
      y[i] = joined[op.first * sizes.channels + i] + element_or(positions, i, 0);
  }
}

void run(const op::Attention& op, const Call& call) {
  const op::AttentionSizes sizes(op, call.operation);
  const auto y = call.out();
  std::ranges::fill(y, 0);
  for (int64_t image = 0; image < sizes.images; ++image) {
    for (int64_t head = 0; head < sizes.heads; ++head) {
      const auto queries = head_vectors(call, sizes, image, head, 0);
      const auto keys = head_vectors(call, sizes, image, head, 1);
      const auto values = head_vectors(call, sizes, image, head, 2);
      for (int64_t token = 0; token < sizes.tokens; ++token) {
        const std::vector<double> weights = attention_weights(queries[token], keys);
        const int64_t at = ((image * sizes.tokens + token) * sizes.heads + head) * sizes.head_width;
        for (int64_t other = 0; other < sizes.tokens; ++other) {
          for (int64_t c = 0; c < sizes.head_width; ++c)
            y[at + c] += weights[other] * values[other][c];
        }
      }
    }
  }
}

}  // namespace passl::reference
