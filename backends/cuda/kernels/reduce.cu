// The CUDA kernels of op::Reduce. A reduction is a tree: the first level reduces chunks of the
// input, and each further level reduces the results of the one before. No atomics are used, so the
// order of every sum is fixed.

#include "backends/arithmetic/scalar.h"
#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/kernels/tiling.cuh"
#include "core/operations/matrices.h"

namespace passl::cuda {
namespace {

using Function = op::Reduce::Function;

/// Joins the results of two parts.
struct Join {
  __device__ float operator()(float a, float b) const {
    if (function == op::Reduce::maximum) return arithmetic::at_least(a, b);
    if (function != op::Reduce::log_sum_exp) return a + b;
    if (a == -INFINITY || b == -INFINITY) return a == -INFINITY ? b : a;
    return arithmetic::at_least(a, b) + std::log1p(arithmetic::exponential(-std::abs(a - b)));
  }

  Function function;
};

/// Reduces the values that `visit` passes to its argument. `visit` may be called twice.
template <class Visit>
__device__ float reduce_visited(Function function, const Visit& visit) {
  float total = 0;
  if (function == op::Reduce::sum || function == op::Reduce::sum_of_squares) {
    visit([&](float x) { total += function == op::Reduce::sum ? x : x * x; });
    return total;
  }
  float peak = -INFINITY;
  visit([&](float x) { peak = arithmetic::at_least(peak, x); });
  if (function == op::Reduce::maximum) return peak;
  visit([&](float x) { total += x == -INFINITY ? 0 : arithmetic::exponential(x - peak); });
  return peak + std::log(total);
}

constexpr int64_t kRunPacks = 16 * kThreads;

/// Each block reduces one chunk of one row. y is [rows, chunks].
template <class P>
__global__ void __launch_bounds__(kThreads)
    reduce_runs_kernel(Function function, int64_t row_packs, int64_t chunks, const P* x, float* y) {
  const P* row = x + blockIdx.x / chunks * row_packs;
  const int64_t first = blockIdx.x % chunks * kRunPacks;
  const int64_t end = first + kRunPacks < row_packs ? first + kRunPacks : row_packs;
  const float own = reduce_visited(function, [&](const auto& use) {
    for (int64_t index = first + thread_index(); index < end; index += kThreads) {
      const P values = row[index];
      for_each_lane<P>([&](int i) { use(values[i]); });
    }
  });
  const float total = across_warps(across_warp(own, Join{function}), Join{function});
  if (thread_index() == 0) y[blockIdx.x] = total;
}

/// Each block reduces one chunk of rows, for a band of columns. y is [columns, chunks].
__global__ void __launch_bounds__(kThreads)
    reduce_columns_kernel(Function function, Tiling tiling, const float* x, float* y) {
  using P = Pack<float, 1>;
  const Tile<P> tile(tiling, Order::forwards);
  const float own = reduce_visited(function, [&](const auto& use) {
    tile.walk<4>([&](int64_t i) { return x[i]; },
                 [&](int64_t /*index*/, float value) { use(value); });
  });
  const float total = tile.across_rows(P{{own}}, Join{function});
  if (tile.has_channel()) y[tile.channel * tiling.chunks + tile.chunk] = total;
}

/// One launch, which leaves `chunks` partial results for each final result.
struct Level {
  std::function<void(const float* x, float* y)> launch;
  int64_t chunks;
};

Level along_rows(Function function, int64_t rows, int64_t columns, const Device& device) {
  return for_pack<float>(columns, [&]<class P>(P) -> Level {
    const int64_t row_packs = columns / P::kSize;
    const int64_t chunks = ceil_div(row_packs, kRunPacks);
    return {[=](const float* x, float* y) {
              launch(reduce_runs_kernel<P>, device, {rows * chunks, kWarps}, function, row_packs,
                     chunks, reinterpret_cast<const P*>(x), y);
            },
            chunks};
  });
}

Level down_columns(Function function, int64_t rows, int64_t columns, const Device& device) {
  const Tiling tiling({DType::f32, {rows, columns}}, 1, 1, device);
  return {[=](const float* x, float* y) {
            launch(reduce_columns_kernel, device, {tiling.blocks(), kThreads}, function, tiling, x,
                   y);
          },
          tiling.chunks};
}

}  // namespace

Kernel prepare(const op::Reduce& op, const Operation& operation, const Device& device) {
  const int64_t results = operation.outputs[0].elements();
  const int64_t terms = operation.inputs[0].elements() / results;
  std::vector<Level> levels{operation.outputs[0].columns() == 1
                                ? along_rows(op.function, results, terms, device)
                                : down_columns(op.function, terms, results, device)};
  const Function joiner = op.function == op::Reduce::sum_of_squares ? op::Reduce::sum : op.function;
  std::vector<size_t> offsets{0};
  while (levels.back().chunks > 1) {
    offsets.push_back(offsets.back() + aligned(results * levels.back().chunks * sizeof(float)));
    levels.push_back(along_rows(joiner, results, levels.back().chunks, device));
  }
  return {[=](const Arguments& args) {
            const auto* x = args.in<float>(0);
            for (size_t i = 0; i < levels.size(); ++i) {
              float* y =
                  i + 1 < levels.size() ? args.scratch<float>(offsets[i]) : args.out<float>();
              levels[i].launch(x, y);
              x = y;
            }
          },
          offsets.back()};
}

}  // namespace passl::cuda
