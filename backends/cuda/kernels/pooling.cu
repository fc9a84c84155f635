// The CUDA kernels of max pooling, average pooling and their gradients.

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
  __device__ Position(const Extents& sizes, int64_t index)
      : pack(index % sizes.channels),
        column(index / sizes.channels % sizes.width),
        row(index / sizes.channels / sizes.width % sizes.height),
        image(index / sizes.channels / sizes.width / sizes.height) {}

  int64_t pack;
  int64_t column;
  int64_t row;
  int64_t image;
};

template <class P>
using Winners = typename P::template Of<uint8_t>;

template <class P>
__global__ void __launch_bounds__(kThreads)
    max_pool_kernel(op::MaxPool pool, Extents in, Extents out, const P* x, P* y,
                    Winners<P>* winners) {
  for_each_item(items(out), [&](int64_t index) {
    const Position at(out, index);
    auto best = P::Floats::from([](int /*lane*/) { return -INFINITY; });
    std::array<int, P::kSize> winner{};
    const auto size = static_cast<int>(pool.size);
    for (int down = 0; down < size; ++down) {
      const int64_t row = at.row * pool.stride - pool.padding + down;
      for (int across = 0; across < size; ++across) {
        const int64_t column = at.column * pool.stride - pool.padding + across;
        if (row < 0 || row >= in.height || column < 0 || column >= in.width) continue;
        const P value = x[in.index(at.image, row, column, at.pack)];
        for_each_lane<P>([&](int i) {
          // NOLINTNEXTLINE(misc-redundant-expression)
          const bool wins = value[i] > best[i] || value[i] != value[i];  // NaN always wins
          best.elements[i] = wins ? value[i] : best[i];
          winner[i] = wins ? down * size + across : winner[i];
        });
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
    max_pool_gradient_kernel(op::MaxPool pool, Extents in, Extents out, const P* dy,
                             const Winners<P>* winners, P* dx) {
  for_each_item(items(in), [&](int64_t index) {
    const Position at(in, index);
    const int64_t top = at.row + pool.padding;
    const int64_t left = at.column + pool.padding;
    typename P::Floats total{};
    for (int64_t row = top / pool.stride; row >= 0 && top - row * pool.stride < pool.size; --row) {
      for (int64_t column = left / pool.stride;
           column >= 0 && left - column * pool.stride < pool.size; --column) {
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
    average_pool_gradient_kernel(Extents in, const typename P::Floats* dy, P* dx) {
  const float share = 1 / static_cast<float>(in.pixels());
  for_each_item(items(in), [&](int64_t index) {
    const int64_t image = index / (in.pixels() * in.channels);
    const typename P::Floats gradient = dy[image * in.channels + index % in.channels];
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
                 args.in<P>(0), args.out<P>(0), args.out<Winners<P>>(1));
        }};
  });
}

Kernel prepare(const op::MaxPoolGrad& op, const Operation& operation, const Device& device) {
  const TensorType& dx = operation.outputs[0];
  return for_pack(dx.dtype, dx.columns(), [&]<class P>(P) -> Kernel {
    return {
        [=, in = in_packs<P>(dx), out = in_packs<P>(operation.inputs[0])](const Arguments& args) {
          launch(max_pool_gradient_kernel<P>, device, grid_for(items(in), device), op.pool, in, out,
                 args.in<P>(0), args.in<Winners<P>>(1), args.out<P>());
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
      launch(average_pool_gradient_kernel<P>, device, grid_for(items(in), device), in,
             args.in<typename P::Floats>(0), args.out<P>());
    }};
  });
}

}  // namespace passl::cuda
