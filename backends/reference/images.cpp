// The reference definitions of the operations on batches of images: standardising, convolution,
// pooling and regrouping.

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/reference/operations.h"
#include "core/graph/extents.h"
#include "core/operations/convolution.h"
#include "core/operations/pooling.h"
#include "core/operations/rows.h"
#include "core/operations/standardize.h"

namespace passl::reference {
namespace {

struct Window {
  int64_t height;
  int64_t width;
  int64_t stride;
  int64_t padding;
};

/// Calls `visit(input pixel, tap, output pixel)` for every tap of every window that lands inside
/// the input. Pixels are given as the index of their first channel.
template <class Visit>
void for_each_tap(const Extents& in, const Extents& out, Window window, const Visit& visit) {
  for (int64_t image = 0; image < out.count; ++image) {
    for (int64_t pixel = 0; pixel < out.pixels(); ++pixel) {
      const int64_t out_row = pixel / out.width;
      const int64_t out_column = pixel % out.width;
      for (int64_t tap = 0; tap < window.height * window.width; ++tap) {
        const int64_t row = out_row * window.stride - window.padding + tap / window.width;
        const int64_t column = out_column * window.stride - window.padding + tap % window.width;
        if (row < 0 || row >= in.height || column < 0 || column >= in.width) continue;
        visit(in.index(image, row, column), tap, out.index(image, out_row, out_column));
      }
    }
  }
}

/// Calls `visit(index in x, index in weight, index in y)` for every product of a convolution.
template <class Visit>
void for_each_product(op::Conv conv, const TensorType& x, const TensorType& weight,
                      const TensorType& y, const Visit& visit) {
  const Extents filters(weight);
  const Window window{filters.height, filters.width, conv.stride, conv.padding};
  for_each_tap(Extents(x), Extents(y), window, [&](int64_t from, int64_t tap, int64_t to) {
    for (int64_t filter = 0; filter < filters.count; ++filter) {
      const int64_t weights = (filter * filters.pixels() + tap) * filters.channels;
      for (int64_t c = 0; c < filters.channels; ++c) visit(from + c, weights + c, to + filter);
    }
  });
}

Window window_of(op::MaxPool pool) { return {pool.size, pool.size, pool.stride, pool.padding}; }

/// Returns the index that element `i` of a batch of images has after each image is pooled to one
/// pixel.
int64_t pooled_index(const Extents& images, int64_t i) {
  return i / (images.pixels() * images.channels) * images.channels + i % images.channels;
}

}  // namespace

void run(const op::Standardize& op, const Call& call) {
  const bool is_bytes = call.in_type(0).dtype == DType::u8;
  const auto y = call.out();
  for (size_t i = 0; i < y.size(); ++i) {
    const size_t channel = i % op.mean.size();
    const double x = is_bytes ? call.in<uint8_t>(0)[i] / 255.0 : call.in(0)[i];
    y[i] = (x - op.mean[channel]) / op.deviation[channel];
  }
}

void run(const op::Conv& op, const Call& call) {
  const auto x = call.in(0);
  const auto weight = call.in(1);
  const auto y = call.out();
  std::ranges::fill(y, 0);
  for_each_product(op, call.in_type(0), call.in_type(1), call.out_type(),
                   [&](int64_t i, int64_t w, int64_t o) { y[o] += x[i] * weight[w]; });
}

void run(const op::ConvInputGrad& op, const Call& call) {
  const auto dy = call.in(0);
  const auto weight = call.in(1);
  const auto dx = call.out();
  std::ranges::fill(dx, 0);
  for_each_product(op.conv, call.out_type(), call.in_type(1), call.in_type(0),
                   [&](int64_t i, int64_t w, int64_t o) { dx[i] += dy[o] * weight[w]; });
}

void run(const op::ConvWeightGrad& op, const Call& call) {
  const auto x = call.in(0);
  const auto dy = call.in(1);
  const auto dweight = call.out();
  std::ranges::fill(dweight, 0);
  for_each_product(op.conv, call.in_type(0), call.out_type(), call.in_type(1),
                   [&](int64_t i, int64_t w, int64_t o) { dweight[w] += dy[o] * x[i]; });
}

void run(const op::MaxPool& op, const Call& call) {
  const auto x = call.in(0);
  const auto y = call.out(0);
  const auto winner = call.out<uint8_t>(1);
  const Extents in(call.in_type(0));
  std::ranges::fill(y, -std::numeric_limits<double>::infinity());
  std::ranges::fill(winner, 0);
  for_each_tap(in, Extents(call.out_type()), window_of(op),
               [&](int64_t from, int64_t tap, int64_t to) {
                 for (int64_t c = 0; c < in.channels; ++c) {
                   if (x[from + c] > y[to + c] || std::isnan(x[from + c])) {
                     y[to + c] = x[from + c];
                     winner[to + c] = static_cast<uint8_t>(tap);
                   }
                 }
               });
}

void run(const op::MaxPoolGrad& op, const Call& call) {
  const auto dy = call.in(0);
  const auto winner = call.in<uint8_t>(1);
  const auto dx = call.out();
  const Extents in(call.out_type());
  std::ranges::fill(dx, 0);
  for_each_tap(in, Extents(call.in_type(0)), window_of(op.pool),
               [&](int64_t from, int64_t tap, int64_t to) {
                 for (int64_t c = 0; c < in.channels; ++c) {
                   if (winner[to + c] == tap) dx[from + c] += dy[to + c];
                 }
               });
}

void run(const op::AveragePool& /*op*/, const Call& call) {
  const auto x = call.in(0);
  const auto y = call.out();
  const Extents in(call.in_type(0));
  std::ranges::fill(y, 0);
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    y[pooled_index(in, i)] += x[i] / static_cast<double>(in.pixels());
  }
}

void run(const op::AveragePoolGrad& /*op*/, const Call& call) {
  const auto dy = call.in(0);
  const auto dx = call.out();
  const Extents in(call.out_type());
  for (int64_t i = 0; i < std::ssize(dx); ++i) {
    dx[i] = dy[pooled_index(in, i)] / static_cast<double>(in.pixels());
  }
}

void run(const op::Regroup& op, const Call& call) {
  const auto x = call.in<std::byte>(0);
  const auto y = call.out<std::byte>();
  const int64_t images = call.out_type().shape[0];
  const size_t bytes = x.size() / images;
  int64_t place = 0;
  for (int64_t group = 0; group < op.groups; ++group) {
    for (int64_t image = group; image < images; image += op.groups, ++place) {
      const size_t from = (op.inverse ? place : image) * bytes;
      const size_t to = (op.inverse ? image : place) * bytes;
      std::ranges::copy(x.subspan(from, bytes), &y[to]);
    }
  }
}

}  // namespace passl::reference
