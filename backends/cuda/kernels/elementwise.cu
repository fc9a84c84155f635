// The CUDA kernels of op::Standardize and of the element-wise operations.

#include "backends/arithmetic/elementwise.h"
#include "backends/cuda/kernels/divisor.cuh"
#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/kernels/pack.cuh"
#include "core/operations/elementwise.h"
#include "core/operations/standardize.h"

namespace passl::cuda {
namespace {

struct Scaling {
  float gain;
  float offset;
};

template <class From, class P>
__global__ void __launch_bounds__(kThreads)
    standardize_kernel(int64_t packs, const typename P::template Of<From>* x,
                       const Scaling* scalings, int channels, P* y) {
  for_each_item(packs, [&](int64_t index) {
    const auto in = x[index];
    auto channel = static_cast<int>(index * P::kSize % channels);
    y[index] = P::from([&](int i) {
      const Scaling scaling = scalings[channel];
      channel = channel + 1 == channels ? 0 : channel + 1;
      return static_cast<float>(in.elements[i]) * scaling.gain + scaling.offset;
    });
  });
}

template <class From, class P>
__global__ void __launch_bounds__(kThreads)
    cast_kernel(int64_t packs, const typename P::template Of<From>* x, P* y) {
  for_each_item(packs, [&](int64_t index) {
    const auto in = x[index];
    y[index] = P::from([&](int i) { return in[i]; });
  });
}

template <class From, class P>
__global__ void __launch_bounds__(kThreads)
    resize_rows_kernel(int64_t packs, const From* x, int64_t x_columns, Divisor row_packs, P* y) {
  for_each_item(packs, [&](int64_t index) {
    const Divisor::Result place = row_packs.divide(index);
    const From* row = x + place.quotient * x_columns;
    const int64_t first = place.remainder * P::kSize;
    y[index] = P::from([&](int i) { return first + i < x_columns ? to_float(row[first + i]) : 0; });
  });
}

template <class From, class P>
Converter converter_of(const TensorType& from, const TensorType& to, const Device& device) {
  return [device, packs = to.elements() / P::kSize, before = from.columns(), after = to.columns()](
             const std::byte* x, std::byte* y) {
    if (before == after) {
      launch(cast_kernel<From, P>, device, grid_for(packs, device), packs,
             reinterpret_cast<const typename P::template Of<From>*>(x), reinterpret_cast<P*>(y));
    } else {
      launch(resize_rows_kernel<From, P>, device, grid_for(packs, device), packs,
             reinterpret_cast<const From*>(x), before, Divisor(after / P::kSize),
             reinterpret_cast<P*>(y));
    }
  };
}

template <class P>
__global__ void __launch_bounds__(kThreads)
    unary_kernel(int64_t packs, op::Unary::Function function, float a, float b, const P* x, P* y) {
  for_each_item(packs, [&](int64_t index) {
    const P in = x[index];
    y[index] = P::from([&](int i) { return arithmetic::unary(function, in[i], a, b); });
  });
}

/// An operand whose one row, or one column, is repeated to fit the result.
struct Repeating {
  explicit Repeating(const TensorType& type)
      : row_stride(type.rows() == 1 ? 0 : type.columns()), moves(type.columns() != 1) {}

  template <class P>
  __device__ P load(const P* values, int64_t row, int64_t pack) const {
    if (moves) return values[row * (row_stride / P::kSize) + pack];
    const auto element = reinterpret_cast<const typename P::Element*>(values)[row * row_stride];
    P repeated;
    for_each_lane<P>([&](int i) { repeated.elements[i] = element; });
    return repeated;
  }

  int64_t row_stride;
  bool moves;  // whether it advances along a row
};

template <class P>
__global__ void __launch_bounds__(kThreads)
    binary_kernel(int64_t packs, int64_t row_packs, op::Binary::Function function, Repeating left,
                  const P* a, Repeating right, const P* b, P* y) {
  for_each_item(packs, [&](int64_t index) {
    const P p = left.load(a, index / row_packs, index % row_packs);
    const P q = right.load(b, index / row_packs, index % row_packs);
    y[index] = P::from([&](int i) { return arithmetic::binary(function, p[i], q[i]); });
  });
}

template <class P>
__global__ void __launch_bounds__(kThreads)
    broadcast_kernel(int64_t packs, int64_t row_packs, Repeating form, const P* x, P* y) {
  for_each_item(
      packs, [&](int64_t index) { y[index] = form.load(x, index / row_packs, index % row_packs); });
}

template <class P>
__global__ void __launch_bounds__(kThreads)
    mask_kernel(int64_t packs, int64_t row_packs, float value, const P* x, const float* columns,
                P* y) {
  for_each_item(packs, [&](int64_t index) {
    const P in = x[index];
    const int64_t lane =
        static_cast<int64_t>(columns[index / row_packs]) - index % row_packs * P::kSize;
    y[index] = P::from([&](int i) { return i == lane ? value : in[i]; });
  });
}

}  // namespace

cudaError_t load_kernels() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes,
                               reinterpret_cast<const void*>(unary_kernel<Pack<float, 1>>));
}

Converter converter(const TensorType& from, const TensorType& to, const Device& device) {
  const int64_t length = from.columns() == to.columns() ? to.elements() : to.columns();
  return for_pack(to.dtype, length, [&]<class P>(P) {
    return for_type(from.dtype,
                    [&]<class From>(From) { return converter_of<From, P>(from, to, device); });
  });
}

Kernel prepare(const op::Cast& /*op*/, const Operation& operation, const Device& device) {
  const TensorType& y = operation.outputs[0];
  return {[convert = converter({operation.inputs[0].dtype, y.shape}, y, device)](
              const Arguments& args) { convert(args.inputs[0], args.outputs[0]); }};
}

Kernel prepare(const op::Standardize& op, const Operation& operation, const Device& device) {
  const bool is_bytes = operation.inputs[0].dtype == DType::u8;
  std::vector<Scaling> scalings(op.mean.size());
  for (size_t c = 0; c < scalings.size(); ++c) {
    scalings[c] = {static_cast<float>(1 / ((is_bytes ? 255 : 1) * op.deviation[c])),
                   static_cast<float>(-op.mean[c] / op.deviation[c])};
  }
  const TensorType& y = operation.outputs[0];
  return for_pack(y.dtype, y.elements(), [&]<class P>(P) -> Kernel {
    return {[device, is_bytes, table = Table(device, scalings), packs = y.elements() / P::kSize,
             channels = static_cast<int>(y.columns())](const Arguments& args) {
      const auto from = [&]<class From>(From) {
        launch(standardize_kernel<From, P>, device, grid_for(packs, device), packs,
               args.in<typename P::template Of<From>>(0), table.data(), channels, args.out<P>());
      };
      is_bytes ? from(uint8_t{}) : from(float{});
    }};
  });
}

Kernel prepare(const op::Unary& op, const Operation& operation, const Device& device) {
  const int64_t count = operation.outputs[0].elements();
  return for_pack<float>(count, [&]<class P>(P) -> Kernel {
    return {[=, packs = count / P::kSize](const Arguments& args) {
      launch(unary_kernel<P>, device, grid_for(packs, device), packs, op.function,
             static_cast<float>(op.a), static_cast<float>(op.b), args.in<P>(0), args.out<P>());
    }};
  });
}

Kernel prepare(const op::Binary& op, const Operation& operation, const Device& device) {
  const TensorType& y = operation.outputs[0];
  return for_pack(y.dtype, y.columns(), [&]<class P>(P) -> Kernel {
    return {[op, device, packs = y.elements() / P::kSize, row_packs = y.columns() / P::kSize,
             left = Repeating(operation.inputs[0]),
             right = Repeating(operation.inputs[1])](const Arguments& args) {
      launch(binary_kernel<P>, device, grid_for(packs, device), packs, row_packs, op.function, left,
             args.in<P>(0), right, args.in<P>(1), args.out<P>());
    }};
  });
}

Kernel prepare(const op::Broadcast& /*op*/, const Operation& operation, const Device& device) {
  const TensorType& y = operation.outputs[0];
  return for_pack<float>(y.columns(), [&]<class P>(P) -> Kernel {
    return {[device, packs = y.elements() / P::kSize, row_packs = y.columns() / P::kSize,
             form = Repeating(operation.inputs[0])](const Arguments& args) {
      launch(broadcast_kernel<P>, device, grid_for(packs, device), packs, row_packs, form,
             args.in<P>(0), args.out<P>());
    }};
  });
}

Kernel prepare(const op::Mask& op, const Operation& operation, const Device& device) {
  const TensorType& y = operation.outputs[0];
  return for_pack<float>(y.columns(), [&]<class P>(P) -> Kernel {
    return {[op, device, packs = y.elements() / P::kSize,
             row_packs = y.columns() / P::kSize](const Arguments& args) {
      launch(mask_kernel<P>, device, grid_for(packs, device), packs, row_packs,
             static_cast<float>(op.value), args.in<P>(0), args.in<float>(1), args.out<P>());
    }};
  });
}

}  // namespace passl::cuda
