// The CPU kernels of max pooling, average pooling and their gradients.

#include "core/operations/pooling.h"

#include <array>
#include <cmath>

#include "backends/cpu/kernels.h"
#include "backends/cpu/parallel.h"
#include "core/graph/extents.h"

namespace passl::cpu {
namespace {

/// Channels are processed in blocks of this many, in fp32 arrays on the stack.
constexpr int64_t kBlock = 64;

/// Calls `body(image, row, column, first channel, channel count)` over all of a tensor.
template <class Body>
void for_each_block(const Extents& sizes, const Body& body) {
  parallel_for(sizes.count * sizes.height, [&](int64_t line) {
    for (int64_t column = 0; column < sizes.width; ++column) {
      for (int64_t first = 0; first < sizes.channels; first += kBlock) {
        body(line / sizes.height, line % sizes.height, column, first,
             std::min(kBlock, sizes.channels - first));
      }
    }
  });
}

struct Span {
  int64_t begin;
  int64_t end;
};

template <class T>
void max_pool(op::MaxPool pool, const Extents& in, const Extents& out, const Arguments& args) {
  const auto taps_inside = [&](int64_t start, int64_t length) -> Span {
    return {std::max<int64_t>(0, -start), std::min(pool.size, length - start)};
  };
  for_each_block(out, [&](int64_t image, int64_t row, int64_t column, int64_t first, int64_t n) {
    const int64_t top = row * pool.stride - pool.padding;
    const int64_t left = column * pool.stride - pool.padding;
    const Span rows = taps_inside(top, in.height);
    const Span columns = taps_inside(left, in.width);
    std::array<float, kBlock> best{};
    std::array<int32_t, kBlock> best_tap{};
    best.fill(-INFINITY);
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      for (int64_t s = columns.begin; s < columns.end; ++s) {
        const T* x = args.in<T>(0) + in.index(image, top + r, left + s, first);
        const auto tap = static_cast<int32_t>(r * pool.size + s);
        vector_for(n, [&](int64_t c) {
          const float value = to_float(x[c]);
          const bool wins = value > best[c] || std::isnan(value);
          best_tap[c] = wins ? tap : best_tap[c];
          best[c] = wins ? value : best[c];
        });
      }
    }
    T* y = args.out<T>(0) + out.index(image, row, column, first);
    uint8_t* winner = args.out<uint8_t>(1) + out.index(image, row, column, first);
    vector_for(n, [&, y](int64_t c) { y[c] = from_float<T>(best[c]); });
    vector_for(n, [&, winner](int64_t c) { winner[c] = static_cast<uint8_t>(best_tap[c]); });
  });
}

/// Each input pixel gathers from the windows that cover it, so no two threads write to the same
/// element.
template <class T>
void max_pool_grad(op::MaxPool pool, const Extents& in, const Extents& out, const Arguments& args) {
  const auto windows_over = [&](int64_t position, int64_t count) -> Span {
    const int64_t padded = position + pool.padding;
    return {ceil_div(std::max<int64_t>(0, padded - pool.size + 1), pool.stride),
            std::min(count, padded / pool.stride + 1)};
  };
  for_each_block(in, [&](int64_t image, int64_t row, int64_t column, int64_t first, int64_t n) {
    const Span rows = windows_over(row, out.height);
    const Span columns = windows_over(column, out.width);
    std::array<float, kBlock> total{};
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      for (int64_t s = columns.begin; s < columns.end; ++s) {
        const T* dy = args.in<T>(0) + out.index(image, r, s, first);
        const uint8_t* winner = args.in<uint8_t>(1) + out.index(image, r, s, first);
        const auto tap = static_cast<int32_t>((row + pool.padding - r * pool.stride) * pool.size +
                                              column + pool.padding - s * pool.stride);
        vector_for(n, [&](int64_t c) {
          const float share = to_float(dy[c]);
          total[c] += winner[c] == tap ? share : 0;
        });
      }
    }
    T* dx = args.out<T>() + in.index(image, row, column, first);
    vector_for(n, [&, dx](int64_t c) { dx[c] = from_float<T>(total[c]); });
  });
}

}  // namespace

Kernel prepare(const op::MaxPool& op, const Operation& operation) {
  const Extents in(operation.inputs[0]);
  const Extents out(operation.outputs[0]);
  return for_type(operation.inputs[0].dtype, [&]<class T>(T) -> Kernel {
    return {[=](const Arguments& args) { max_pool<T>(op, in, out, args); }};
  });
}

Kernel prepare(const op::MaxPoolGrad& op, const Operation& operation) {
  const Extents in(operation.outputs[0]);
  const Extents out(operation.inputs[0]);
  return for_type(operation.inputs[0].dtype, [&]<class T>(T) -> Kernel {
    return {[=](const Arguments& args) { max_pool_grad<T>(op.pool, in, out, args); }};
  });
}

Kernel prepare(const op::AveragePool& /*op*/, const Operation& operation) {
  const Extents in(operation.inputs[0]);
  const auto pixels = static_cast<float>(in.pixels());
  return for_type(operation.inputs[0].dtype, [&]<class T>(T) -> Kernel {
    return {[=](const Arguments& args) {
      parallel_for(in.count, [&](int64_t image) {
        float* y = args.out<float>() + image * in.channels;
        std::fill_n(y, in.channels, 0);
        for (int64_t pixel = 0; pixel < in.pixels(); ++pixel) {
          const T* x = args.in<T>(0) + in.index(image, 0, pixel);
          vector_for(in.channels, [=](int64_t c) { y[c] += to_float(x[c]); });
        }
        vector_for(in.channels, [=](int64_t c) { y[c] /= pixels; });
      });
    }};
  });
}

Kernel prepare(const op::AveragePoolGrad& /*op*/, const Operation& operation) {
  const Extents in(operation.outputs[0]);
  const float share = 1 / static_cast<float>(in.pixels());
  return for_type(operation.outputs[0].dtype, [&]<class T>(T) -> Kernel {
    return {[=](const Arguments& args) {
      parallel_for(in.count * in.pixels(), [&](int64_t pixel) {
        const float* dy = args.in<float>(0) + pixel / in.pixels() * in.channels;
        T* dx = args.out<T>() + pixel * in.channels;
        vector_for(in.channels, [=](int64_t c) { dx[c] = from_float<T>(dy[c] * share); });
      });
    }};
  });
}

}  // namespace passl::cpu
