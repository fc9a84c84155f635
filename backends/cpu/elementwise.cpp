// The CPU kernels of op::Standardize and of the element-wise operations.

#include "backends/arithmetic/elementwise.h"

#include <algorithm>
#include <vector>

#include "backends/cpu/kernels.h"
#include "backends/cpu/parallel.h"
#include "core/operations/elementwise.h"
#include "core/operations/standardize.h"

namespace passl::cpu {
namespace {

/// Says how to step through an operand while stepping through the output. A repeated row or column
/// does not advance.
struct Strides {
  explicit Strides(const TensorType& type)
      : row(type.rows() == 1 ? 0 : type.columns()), moves(type.columns() != 1) {}

  int64_t row;
  bool moves;  // whether it advances along a row
};

/// Makes a kernel for y = formula(a, b), where either operand may be repeated. `a` is input 0, and
/// `b` is input `b_slot`.
template <class T, class Formula>
Kernel broadcasting(const TensorType& a, const TensorType& b, const TensorType& y, size_t b_slot,
                    Formula formula) {
  if (a.elements() == y.elements() && b.elements() == y.elements()) {
    return {[=, count = y.elements()](const Arguments& args) {
      for_each_element(
          count, [=, p = args.in<T>(0), q = args.in<T>(b_slot), out = args.out<T>()](int64_t i) {
            out[i] = from_float<T>(formula(to_float(p[i]), to_float(q[i])));
          });
    }};
  }
  return {[=, left = Strides(a), right = Strides(b), rows = y.rows(),
           columns = y.columns()](const Arguments& args) {
    parallel_runs(rows, columns, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const T* p = args.in<T>(0) + row * left.row;
        const T* q = args.in<T>(b_slot) + row * right.row;
        T* out = args.out<T>() + row * columns;
        with_constant<true>(left.moves, [&](auto p_moves) {
          with_constant<true>(right.moves, [&](auto q_moves) {
            vector_for(columns, [=, p0 = *p, q0 = *q](int64_t i) {
              out[i] = from_float<T>(formula(to_float(decltype(p_moves)::value ? p[i] : p0),
                                             to_float(decltype(q_moves)::value ? q[i] : q0)));
            });
          });
        });
      }
    });
  }};
}

}  // namespace

Kernel prepare(const op::Standardize& op, const Operation& operation) {
  // The channels' coefficients are repeated over a strip of 64 pixels, so that the inner loop is a
  // plain walk along arrays.
  const auto strip = static_cast<int64_t>(64 * op.mean.size());
  const bool is_bytes = operation.inputs[0].dtype == DType::u8;
  std::vector<float> gains;
  std::vector<float> offsets;
  for (int64_t i = 0; i < strip; ++i) {
    const size_t c = i % op.mean.size();
    gains.push_back(static_cast<float>(1 / ((is_bytes ? 255 : 1) * op.deviation[c])));
    offsets.push_back(static_cast<float>(-op.mean[c] / op.deviation[c]));
  }
  const int64_t count = operation.outputs[0].elements();
  return for_type(operation.outputs[0].dtype, [&]<class T>(T) -> Kernel {
    return {[=](const Arguments& args) {
      parallel_for(ceil_div(count, strip), [&](int64_t task) {
        const auto scale = [&](const auto* x) {
          vector_for(std::min(strip, count - task * strip),
                     [x, y = args.out<T>() + task * strip, gain = gains.data(),
                      offset = offsets.data()](int64_t i) {
                       y[i] = from_float<T>(static_cast<float>(x[i]) * gain[i] + offset[i]);
                     });
        };
        is_bytes ? scale(args.in<uint8_t>(0) + task * strip)
                 : scale(args.in<float>(0) + task * strip);
      });
    }};
  });
}

Kernel prepare(const op::Cast& /*op*/, const Operation& operation) {
  const int64_t count = operation.outputs[0].elements();
  return for_type(operation.inputs[0].dtype, [&]<class From>(From) {
    return for_type(operation.outputs[0].dtype, [&]<class To>(To) -> Kernel {
      return {[count](const Arguments& args) {
        for_each_element(count, [x = args.in<From>(0), y = args.out<To>()](int64_t i) {
          y[i] = from_float<To>(to_float(x[i]));
        });
      }};
    });
  });
}

Kernel prepare(const op::Unary& op, const Operation& operation) {
  const int64_t count = operation.outputs[0].elements();
  const auto a = static_cast<float>(op.a);
  const auto b = static_cast<float>(op.b);
  return with_constant<op::Unary::is_finite>(op.function, [&](auto function) -> Kernel {
    return {[=](const Arguments& args) {
      for_each_element(count, [=, x = args.in<float>(0), y = args.out<float>()](int64_t i) {
        y[i] = arithmetic::unary(function, x[i], a, b);
      });
    }};
  });
}

Kernel prepare(const op::Binary& op, const Operation& operation) {
  return for_type(operation.outputs[0].dtype, [&]<class T>(T) {
    return with_constant<op::Binary::multiply>(op.function, [&](auto function) {
      return broadcasting<T>(operation.inputs[0], operation.inputs[1], operation.outputs[0], 1,
                             [=](float a, float b) { return arithmetic::binary(function, a, b); });
    });
  });
}

Kernel prepare(const op::Broadcast& /*op*/, const Operation& operation) {
  return broadcasting<float>(operation.inputs[0], operation.inputs[0], operation.outputs[0], 0,
                             [](float x, float /*same*/) { return x; });
}

Kernel prepare(const op::Mask& op, const Operation& operation) {
  return {[value = static_cast<float>(op.value), rows = operation.inputs[0].rows(),
           columns = operation.inputs[0].columns()](const Arguments& args) {
    const auto* x = args.in<float>(0);
    auto* y = args.out<float>();
    if (x != y) for_each_element(rows * columns, [=](int64_t i) { y[i] = x[i]; });
    for (int64_t row = 0; row < rows; ++row) {
      y[row * columns + static_cast<int64_t>(args.in<float>(1)[row])] = value;
    }
  }};
}

}  // namespace passl::cpu
