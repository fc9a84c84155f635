// The CPU kernel of op::Reduce. The order of its sums depends on the shapes alone, not on the
// threads or the instruction set.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "backends/arithmetic/scalar.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/parallel.h"
#include "core/operations/matrices.h"

namespace passl::cpu {
namespace {

using Function = op::Reduce::Function;

/// Partial results are kept in this many lanes on every instruction set, which fixes the order of
/// the sums.
constexpr int64_t kLanes = 32;

template <Function F>
float term(float x, float peak) {
  if constexpr (F == op::Reduce::log_sum_exp) return arithmetic::exponential(x - peak);
  return F == op::Reduce::sum ? x : x * x;
}

template <Function F>
float finish(double total, float peak) {
  return static_cast<float>(F == op::Reduce::log_sum_exp ? peak + std::log(total) : total);
}

/// Reduces `count` neighbouring columns of a matrix with `rows` rows that lie `stride` apart.
template <Function F>
void reduce_columns(const float* x, int64_t rows, int64_t stride, int64_t count, float* y) {
  std::array<float, kLanes> peaks{};
  if constexpr (F == op::Reduce::log_sum_exp || F == op::Reduce::maximum) {
    peaks.fill(-INFINITY);
    for (int64_t row = 0; row < rows; ++row) {
      vector_for(count, [&](int64_t i) {
        peaks[i] = arithmetic::at_least(x[row * stride + i], peaks[i]);
      });
    }
  }
  if constexpr (F == op::Reduce::maximum) {
    std::copy_n(peaks.begin(), count, y);
    return;
  }
  std::array<double, kLanes> totals{};
  for (int64_t row = 0; row < rows; ++row) {
    vector_for(count, [&](int64_t i) { totals[i] += term<F>(x[row * stride + i], peaks[i]); });
  }
  for (int64_t i = 0; i < count; ++i) y[i] = finish<F>(totals[i], peaks[i]);
}

/// The reduction that combines partial results of F.
template <Function F>
constexpr Function kCombiner = F == op::Reduce::sum_of_squares ? op::Reduce::sum : F;

/// Reduces contiguous values, by treating them as a matrix of kLanes columns followed by a
/// remainder.
template <Function F>
float reduce_run(const float* x, int64_t count) {
  float result = 0;
  if (count < kLanes) {
    reduce_columns<F>(x, count, 1, 1, &result);
    return result;
  }
  std::array<float, kLanes + 1> partials{};
  const int64_t remainder = count % kLanes;
  reduce_columns<F>(x, count / kLanes, kLanes, kLanes, partials.data());
  if (remainder > 0) reduce_columns<F>(x + count - remainder, remainder, 1, 1, &partials[kLanes]);
  reduce_columns<kCombiner<F>>(partials.data(), kLanes + (remainder > 0 ? 1 : 0), 1, 1, &result);
  return result;
}

template <Function F>
Kernel reduce_all(int64_t count) {
  const int64_t tasks = ceil_div(count, kTaskElements);
  return {[=](const Arguments& args) {
            auto* partials = args.scratch<float>();
            parallel_runs(count, 1, [&](int64_t begin, int64_t end) {
              partials[begin / kTaskElements] =
                  reduce_run<F>(args.in<float>(0) + begin, end - begin);
            });
            *args.out<float>() = reduce_run<kCombiner<F>>(partials, tasks);
          },
          tasks * sizeof(float)};
}

template <Function F>
Kernel reduce_each_row(int64_t rows, int64_t columns) {
  return {[=](const Arguments& args) {
    parallel_runs(rows, columns, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        args.out<float>()[row] = reduce_run<F>(args.in<float>(0) + row * columns, columns);
      }
    });
  }};
}

template <Function F>
Kernel reduce_each_column(int64_t rows, int64_t columns) {
  return {[=](const Arguments& args) {
    parallel_for(ceil_div(columns, kLanes), [&](int64_t task) {
      const int64_t first = task * kLanes;
      reduce_columns<F>(args.in<float>(0) + first, rows, columns, std::min(kLanes, columns - first),
                        args.out<float>() + first);
    });
  }};
}

}  // namespace

Kernel prepare(const op::Reduce& op, const Operation& operation) {
  const TensorType& x = operation.inputs[0];
  const TensorType& y = operation.outputs[0];
  return with_constant<op::Reduce::log_sum_exp>(op.function, [&](auto function) {
    if (y.elements() == 1) return reduce_all<function>(x.elements());
    if (y.columns() == 1) return reduce_each_row<function>(x.rows(), x.columns());
    return reduce_each_column<function>(x.elements() / y.elements(), y.elements());
  });
}

}  // namespace passl::cpu
