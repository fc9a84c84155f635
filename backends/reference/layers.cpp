// The reference definitions of the layers with weights that transformers and ConvNeXts have.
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

namespace passl::reference {
namespace {

/// Every activation is v times a share of it that depends on v.
struct Activated {
  Activated(op::Linear::Activation activation, double v) {
    double share = 1;
    double growth = 0;  // of the share
    if (activation == op::Linear::gelu) {
      share = (1 + std::erf(v / std::numbers::sqrt2)) / 2;
      growth = std::exp(-v * v / 2) / std::sqrt(2 * std::numbers::pi);
    } else if (activation == op::Linear::tanh_gelu) {
      const double root = std::sqrt(2 / std::numbers::pi);
      const double tanh = std::tanh(root * (v + 0.044715 * v * v * v));
      share = (1 + tanh) / 2;
      growth = (1 - tanh * tanh) / 2 * root * (1 + 3 * 0.044715 * v * v);
    } else if (activation != op::Linear::identity) {
      const double steepness = activation == op::Linear::quick_gelu ? 1.702 : 1;
      share = 1 / (1 + std::exp(-steepness * v));
      growth = steepness * share * (1 - share);
    }
    value = v * share;
    slope = share + v * growth;
  }

  double value;
  double slope;
};

/// Returns the places in a Linear's x that one row of its y depends on, in the weight's order.
std::vector<int64_t> linear_inputs(const Call& call, const op::LinearSizes& sizes, int64_t row) {
  std::vector<int64_t> places(sizes.depth);
  std::iota(places.begin(), places.end(), row * sizes.depth);
  if (sizes.patch == 1) return places;

  const Extents in(call.in_type(op::Linear::x));
  const int64_t across = in.width / sizes.patch;
  const int64_t top = row % sizes.image_rows / across * sizes.patch;
  const int64_t left = row % across * sizes.patch;
  const int64_t line = sizes.patch * in.channels;
  for (int64_t i = 0; i < sizes.depth; ++i)
    places[i] = in.index(row / sizes.image_rows, top + i / line, left) + i % line;
  return places;
}

/// The mean of a token's channels, and the root of their variance plus epsilon.
struct TokenMoments {
  TokenMoments(std::span<const double> x, double epsilon) {
    const auto count = static_cast<double>(x.size());
    mean = std::accumulate(x.begin(), x.end(), 0.0) / count;
    double variance = 0;
    for (const double value : x) variance += (value - mean) * (value - mean) / count;
    deviation = std::sqrt(variance + epsilon);
  }

  double normalized(double value) const { return (value - mean) / deviation; }

  double mean;
  double deviation;
};

/// Calls `visit` with the places in y, in x and in the weight of each product of a DepthwiseConv.
template <class Visit>
void for_each_depthwise_product(const Call& call, const Visit& visit) {
  const Extents sizes(call.in_type(op::DepthwiseConv::x));
  const Extents filters(call.in_type(op::DepthwiseConv::weight));
  for (int64_t at = 0; at < sizes.count * sizes.pixels() * sizes.channels; ++at) {
    const int64_t channel = at % sizes.channels;
    const int64_t pixel = at / sizes.channels % sizes.pixels();
    const int64_t image = at / sizes.channels / sizes.pixels();
    for (int64_t i = 0; i < filters.height; ++i) {
      for (int64_t j = 0; j < filters.width; ++j) {
        const int64_t row = pixel / sizes.width + i - filters.height / 2;
        const int64_t column = pixel % sizes.width + j - filters.width / 2;
        if (row < 0 || row >= sizes.height || column < 0 || column >= sizes.width) continue;
        visit(at, sizes.index(image, row, column, channel), filters.index(channel, i, j));
      }
    }
  }
}

void clear_outputs(const Call& call) {
  for (size_t slot = 0; slot < call.operation.outputs.size(); ++slot)
    std::ranges::fill(call.out(slot), 0);
}

void add_if_present(std::span<double> optional, int64_t index, double term) {
  if (!optional.empty()) optional[index] += term;
}

}  // namespace

void run(const op::Linear& op, const Call& call) {
  using Slot = op::Linear;
  const op::LinearSizes sizes(call.operation);
  const auto x = call.in(Slot::x);
  const auto weight = call.in(Slot::weight);
  const auto bias = call.in(Slot::bias);
  const auto scale = call.in(Slot::scale);
  const auto residual = call.in(Slot::residual);
  const auto y = call.out(Slot::y);
  std::vector<double> products(sizes.products);
  for (int64_t row = 0; row < sizes.rows; ++row) {
    const std::vector<int64_t> places = linear_inputs(call, sizes, row);
    for (int64_t k = 0; k < sizes.products; ++k) {
      products[k] = element_or(bias, k, 0);
      for (int64_t i = 0; i < sizes.depth; ++i)
        products[k] += x[places[i]] * weight[k * sizes.depth + i];
    }
    if (call.out_type(Slot::products).present())
      std::ranges::copy(products, &call.out(Slot::products)[row * sizes.products]);

    const double kept = element_or(call.in(Slot::kept), row / sizes.image_rows, 1);
    for (int64_t k = 0; k < sizes.columns; ++k) {
      const double value = Activated(op.activation, products[k]).value *
                           (op.gated ? products[sizes.columns + k] : 1);
      const int64_t at = row * sizes.columns + k;
      y[at] = value * element_or(scale, k, 1) * kept + element_or(residual, at, 0);
    }
  }
}

void run(const op::LinearGrad& op, const Call& call) {
  using Slot = op::LinearGrad;
  const op::LinearSizes sizes(call.operation);
  const auto x = call.in(Slot::x);
  const auto weight = call.in(Slot::weight);
  const auto products = call.in(Slot::products);
  const auto scale = call.in(Slot::scale);
  const auto dy = call.in(Slot::dy);
  const auto dx = call.out(Slot::dx);
  const auto dweight = call.out(Slot::dweight);
  const auto dbias = call.out(Slot::dbias);
  const auto dscale = call.out(Slot::dscale);
  clear_outputs(call);
  for (int64_t row = 0; row < sizes.rows; ++row) {
    const std::vector<int64_t> places = linear_inputs(call, sizes, row);
    const auto pass_back = [&](int64_t k, double gradient) {
      add_if_present(dbias, k, gradient);
      for (int64_t i = 0; i < sizes.depth; ++i) {
        add_if_present(dx, places[i], gradient * weight[k * sizes.depth + i]);
        add_if_present(dweight, k * sizes.depth + i, gradient * x[places[i]]);
      }
    };
    const double kept = element_or(call.in(Slot::kept), row / sizes.image_rows, 1);
    for (int64_t k = 0; k < sizes.columns; ++k) {
      const int64_t at = row * sizes.products + k;
      const Activated activated(op.linear.activation, element_or(products, at, 0));
      const double partner = op.linear.gated ? products[at + sizes.columns] : 1;
      const double incoming = dy[row * sizes.columns + k] * kept;
      add_if_present(dscale, k, incoming * activated.value * partner);
      const double scaled = incoming * element_or(scale, k, 1);
      pass_back(k, scaled * activated.slope * partner);
      if (op.linear.gated) pass_back(sizes.columns + k, scaled * activated.value);
    }
  }
}

void run(const op::LayerNorm& op, const Call& call) {
  const int64_t channels = call.out_type().columns();
  const auto scale = call.in(op::LayerNorm::scale);
  const auto shift = call.in(op::LayerNorm::shift);
  for (int64_t row = 0; row < call.out_type().rows(); ++row) {
    const auto x = call.in(op::LayerNorm::x).subspan(row * channels, channels);
    const auto y = call.out().subspan(row * channels, channels);
    const TokenMoments moments(x, op.epsilon);
    for (int64_t c = 0; c < channels; ++c) y[c] = moments.normalized(x[c]) * scale[c] + shift[c];
  }
}

void run(const op::LayerNormGrad& op, const Call& call) {
  using Slot = op::LayerNormGrad;
  const int64_t channels = call.out_type().columns();
  const auto count = static_cast<double>(channels);
  const auto scale = call.in(Slot::scale);
  const auto added = call.in(Slot::added);
  const auto dx = call.out(Slot::dx);
  const auto dscale = call.out(Slot::dscale);
  const auto dshift = call.out(Slot::dshift);
  std::ranges::fill(dscale, 0);
  std::ranges::fill(dshift, 0);
  for (int64_t at = 0; at < std::ssize(dx); at += channels) {
    const auto x = call.in(Slot::x).subspan(at, channels);
    const auto dy = call.in(Slot::dy).subspan(at, channels);
    const TokenMoments moments(x, op.norm.epsilon);
    double average = 0;
    double correlation = 0;
    for (int64_t c = 0; c < channels; ++c) {
      dscale[c] += dy[c] * moments.normalized(x[c]);
      dshift[c] += dy[c];
      average += dy[c] * scale[c] / count;
      correlation += dy[c] * scale[c] * moments.normalized(x[c]) / count;
    }
    for (int64_t c = 0; c < channels; ++c) {
      const double centred = dy[c] * scale[c] - average - correlation * moments.normalized(x[c]);
      dx[at + c] = centred / moments.deviation + element_or(added, at + c, 0);
    }
  }
}

void run(const op::DepthwiseConv& /*op*/, const Call& call) {
  const auto x = call.in(op::DepthwiseConv::x);
  const auto weight = call.in(op::DepthwiseConv::weight);
  const auto bias = call.in(op::DepthwiseConv::bias);
  const auto y = call.out();
  const int64_t channels = call.out_type().columns();
  for (int64_t at = 0; at < std::ssize(y); ++at) y[at] = element_or(bias, at % channels, 0);
  for_each_depthwise_product(
      call, [&](int64_t at, int64_t from, int64_t tap) { y[at] += x[from] * weight[tap]; });
}

void run(const op::DepthwiseConvGrad& /*op*/, const Call& call) {
  using Slot = op::DepthwiseConvGrad;
  const auto x = call.in(Slot::x);
  const auto weight = call.in(Slot::weight);
  const auto dy = call.in(Slot::dy);
  const auto dx = call.out(Slot::dx);
  const auto dweight = call.out(Slot::dweight);
  const auto dbias = call.out(Slot::dbias);
  const int64_t channels = call.out_type().columns();
  clear_outputs(call);
  for (int64_t at = 0; at < std::ssize(dy); ++at) add_if_present(dbias, at % channels, dy[at]);
  for_each_depthwise_product(call, [&](int64_t at, int64_t from, int64_t tap) {
    dx[from] += dy[at] * weight[tap];
    dweight[tap] += dy[at] * x[from];
  });
}

}  // namespace passl::reference
