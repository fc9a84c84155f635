// The CUDA kernels of max pooling, average pooling and their gradients.

#include "backends/cuda/kernels/divisor.cuh"
#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/kernels/pack.cuh"
#include "core/graph/extents.h"
#include "core/operations/pooling.h"

namespace passl::cuda {
namespace {

/// Returns the extents of a tensor with its channels counted in packs.
template <class P>
Extents in_packs(const TensorType& type) {
  Extents sizes(type);
  sizes.channels /= P::kSize;
  return sizes;
}

constexpr int64_t items(const Extents& sizes) { return sizes.index(sizes.count, 0, 0); }

struct Position {
  int64_t image;
  int row;
  int column;
  int64_t pack;
};

/// Finds the position of a pack from its index in a tensor.
class Locator {
 public:
  explicit Locator(const Extents& sizes)
      : packs_(sizes.channels), width_(sizes.width), height_(sizes.height) {}

  __device__ Position operator()(int64_t index) const {
    const auto [pixel, pack] = packs_.divide(index);
    const auto [line, column] = width_.divide(pixel);
    const auto [image, row] = height_.divide(line);
    return {image, static_cast<int>(row), static_cast<int>(column), pack};
  }

 private:
  Divisor packs_;
  Divisor width_;
  Divisor height_;
};

template <class P>
using Winners = typename P::template Of<uint8_t>;

template <class P>
__global__ void __launch_bounds__(kThreads)
    max_pool_kernel(op::MaxPool pool, Extents in, Extents out, Locator locate, const P* x, P* y,
                    Winners<P>* winners) {
  constexpr int kDepth = 3;  // loads in flight, which make one row of the usual window
  const auto size = static_cast<int>(pool.size);
  for_each_item(items(out), [&](int64_t index) {
    const Position at = locate(index);
    const auto top = static_cast<int>(at.row * pool.stride - pool.padding);
    const auto left = static_cast<int>(at.column * pool.stride - pool.padding);
    const int bottom = std::min(top + size, static_cast<int>(in.height));
    const int right = std::min(left + size, static_cast<int>(in.width));
    auto best = P::Floats::from([](int /*lane*/) { return -INFINITY; });
    std::array<int, P::kSize> winner{};
    for (int row = std::max(top, 0); row < bottom; ++row) {
      for (int column = std::max(left, 0); column < right; column += kDepth) {
        const P* first = x + in.index(at.image, row, column, at.pack);
        std::array<P, kDepth> values;
        PASSL_UNROLL
        for (int k = 0; k < kDepth; ++k)
          values[k] = first[column + k < right ? k * in.channels : 0];
        PASSL_UNROLL
        for (int k = 0; k < kDepth; ++k) {
          if (column + k >= right) break;
          const P& value = values[k];
          for_each_lane<P>([&](int i) {
            // NOLINTNEXTLINE(misc-redundant-expression)
            const bool wins = value[i] > best[i] || value[i] != value[i];  // NaN always wins
            best.elements[i] = wins ? value[i] : best[i];
            winner[i] = wins ? (row - top) * size + column + k - left : winner[i];
          });
        }
      }
    }
    Winners<P> bytes;
    for_each_lane<P>([&](int i) { bytes.elements[i] = static_cast<uint8_t>(winner[i]); });
    y[index] = P::from([&](int i) { return best[i]; });
    winners[index] = bytes;
  });
}

/// Each input pixel gathers from the windows that cover it, so no atomics are needed.
template <class P>
__global__ void __launch_bounds__(kThreads, 4)
    max_pool_gradient_kernel(op::MaxPool pool, Extents in, Extents out, Locator locate,
                             Divisor stride, const P* dy, const Winners<P>* winners, P* dx) {
  for_each_item(items(in), [&](int64_t index) {
    const Position at = locate(index);
    const int64_t top = at.row + pool.padding;
    const int64_t left = at.column + pool.padding;
    const int64_t last_row = stride.divide(top).quotient;
    const int64_t last_column = stride.divide(left).quotient;
    typename P::Floats total{};
    for (int64_t row = last_row; row >= 0 && top - row * pool.stride < pool.size; --row) {
      for (int64_t column = last_column; column >= 0 && left - column * pool.stride < pool.size;
           --column) {
        if (row >= out.height || column >= out.width) continue;
        const auto tap =
            static_cast<int>((top - row * pool.stride) * pool.size + left - column * pool.stride);
        const int64_t window = out.index(at.image, row, column, at.pack);
        const P gradient = dy[window];
        const Winners<P> winner = winners[window];
        for_each_lane<P>(
            [&](int i) { total.elements[i] += winner.elements[i] == tap ? gradient[i] : 0; });
      }
    }
    dx[index] = P::from([&](int i) { return total[i]; });
  });
}

template <class P>
__global__ void __launch_bounds__(kThreads)
    average_pool_kernel(Extents in, const P* x, typename P::Floats* y) {
  for_each_item(in.count * in.channels, [&](int64_t index) {
    const P* first = x + in.index(index / in.channels, 0, 0, index % in.channels);
    typename P::Floats total{};
    for (int64_t pixel = 0; pixel < in.pixels(); ++pixel) {
      const P value = first[pixel * in.channels];
      for_each_lane<P>([&](int i) { total.elements[i] += value[i]; });
    }
    const auto count = static_cast<float>(in.pixels());
    y[index] = P::Floats::from([&](int i) { return total[i] / count; });
  });
}

template <class P>
__global__ void __launch_bounds__(kThreads)
    average_pool_gradient_kernel(Extents in, Locator locate, const typename P::Floats* dy, P* dx) {
  const float share = 1 / static_cast<float>(in.pixels());
  for_each_item(items(in), [&](int64_t index) {
    const Position at = locate(index);
    const typename P::Floats gradient = dy[at.image * in.channels + at.pack];
    dx[index] = P::from([&](int i) { return gradient[i] * share; });
  });
}

}  // namespace

Kernel prepare(const op::MaxPool& op, const Operation& operation, const Device& device) {
  const TensorType& x = operation.inputs[0];
  return for_pack(x.dtype, x.columns(), [&]<class P>(P) -> Kernel {
    return {
        [=, in = in_packs<P>(x), out = in_packs<P>(operation.outputs[0])](const Arguments& args) {
          launch(max_pool_kernel<P>, device, grid_for(items(out), device), op, in, out,
                 Locator(out), args.in<P>(0), args.out<P>(0), args.out<Winners<P>>(1));
        }};
  });
}

Kernel prepare(const op::MaxPoolGrad& op, const Operation& operation, const Device& device) {
  const TensorType& dx = operation.outputs[0];
  return for_pack(dx.dtype, dx.columns(), [&]<class P>(P) -> Kernel {
    return {
        [=, in = in_packs<P>(dx), out = in_packs<P>(operation.inputs[0])](const Arguments& args) {
          launch(max_pool_gradient_kernel<P>, device, grid_for(items(in), device), op.pool, in, out,
                 Locator(in), Divisor(op.pool.stride), args.in<P>(0), args.in<Winners<P>>(1),
                 args.out<P>());
        }};
  });
}

Kernel prepare(const op::AveragePool& /*op*/, const Operation& operation, const Device& device) {
  const TensorType& x = operation.inputs[0];
  return for_pack(x.dtype, x.columns(), [&]<class P>(P) -> Kernel {
    return {[=, in = in_packs<P>(x)](const Arguments& args) {
      launch(average_pool_kernel<P>, device, grid_for(in.count * in.channels, device), in,
             args.in<P>(0), args.out<typename P::Floats>());
    }};
  });
}

Kernel prepare(const op::AveragePoolGrad& /*op*/, const Operation& operation,
               const Device& device) {
  const TensorType& dx = operation.outputs[0];
  return for_pack(dx.dtype, dx.columns(), [&]<class P>(P) -> Kernel {
    return {[=, in = in_packs<P>(dx)](const Arguments& args) {
      launch(average_pool_gradient_kernel<P>, device, grid_for(items(in), device), in, Locator(in),
             args.in<typename P::Floats>(0), args.out<P>());
    }};
  });
}

}  // namespace passl::cuda
