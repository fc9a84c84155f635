#include "core/ops.h"

#include <numeric>
#include <utility>

#include "core/graph/extents.h"
#include "core/operations/convolution.h"
#include "core/operations/elementwise.h"
#include "core/operations/matrices.h"
#include "core/operations/norm.h"
#include "core/operations/pooling.h"
#include "core/operations/rows.h"
#include "core/operations/standardize.h"
#include "core/support/error.h"

namespace passl {
namespace {

Tensor append(Op op, const std::vector<Tensor>& inputs, const TensorType& output) {
  return inputs.front().graph->add(std::move(op), inputs, {output}).front();
}

void require_fit(bool fits, std::string_view what, const TensorType& a, const TensorType& b) {
  require(fits, "{}: {} does not fit {}", what, to_string(a), to_string(b));
}

/// Returns whether repeating the rows or columns of `small` gives `large`.
bool repeats_to(const TensorType& small, const TensorType& large) {
  return (small.rows() == 1 || small.rows() == large.rows()) &&
         (small.columns() == 1 || small.columns() == large.columns());
}

int64_t window_count(int64_t length, int64_t window, int64_t stride, int64_t padding) {
  require(length + 2 * padding >= window, "a window of {} does not fit in {}", window, length);
  return (length + 2 * padding - window) / stride + 1;
}

TensorType channel_vector(Tensor x) { return {master_type(x.dtype()), {x.type().columns()}}; }

void check_norm(Tensor x, Tensor residual, std::initializer_list<Tensor> by_channel) {
  require_fit(!residual || residual.type() == x.type(), "residual", residual.type(), x.type());
  for (const Tensor vector : by_channel) {
    require_fit(vector.type() == channel_vector(x), "batch-norm", vector.type(), x.type());
  }
}

Tensor unary(Tensor x, op::Unary::Function function, double a = 0, double b = 0) {
  require(x.dtype() == master_type(x.dtype()), "cast {} to the master type first",
          to_string(x.type()));
  return append(op::Unary{function, a, b}, {x}, x.type());
}

Tensor binary(Tensor a, Tensor b, op::Binary::Function function) {
  const TensorType left = a.type();
  const TensorType right = b.type();
  const bool left_is_whole = repeats_to(right, left) &&
                             (!repeats_to(left, right) || left.shape.size() >= right.shape.size());
  require_fit(left.dtype == right.dtype && (left_is_whole || repeats_to(left, right)),
              "element-wise operation", left, right);
  return append(op::Binary{function}, {a, b}, left_is_whole ? left : right);
}

Tensor reduce_rows(Tensor x, op::Reduce::Function function) {
  Shape shape = x.shape().size() > 2 ? x.shape() : Shape{x.type().rows(), 1};
  shape.back() = 1;
  return reduce(x, op::Reduce{function}, shape);
}

Tensor append_regroup(Tensor x, op::Regroup how) {
  require(how.groups >= 1 && how.groups <= x.shape().at(0), "{} cannot make {} groups",
          to_string(x.type()), how.groups);
  return append(how, {x}, x.type());
}

}  // namespace

Tensor standardize(Tensor pixels, const op::Standardize& statistics, DType dtype) {
  const size_t channels = pixels.type().columns();
  require((pixels.dtype() == DType::u8 || pixels.dtype() == master_type(dtype)) &&
              statistics.mean.size() == channels && statistics.deviation.size() == channels,
          "standardize needs pixels, and a mean and deviation for each channel");
  return append(statistics, {pixels}, {dtype, pixels.shape()});
}

Tensor conv(Tensor x, Tensor weight, const op::Conv& conv) {
  const Extents in(x.type());
  const Extents filters(weight.type());
  require_fit(filters.channels == in.channels && weight.dtype() == master_type(x.dtype()) &&
                  weight.shape().size() == x.shape().size(),
              "convolution", weight.type(), x.type());
  if (x.shape().size() == 2)
    return append(conv, {x, weight}, {x.dtype(), {in.count, filters.count}});
  const int64_t height = window_count(in.height, filters.height, conv.stride, conv.padding);
  const int64_t width = window_count(in.width, filters.width, conv.stride, conv.padding);
  return append(conv, {x, weight}, {x.dtype(), {in.count, height, width, filters.count}});
}

Tensor conv(Tensor x, Tensor weight) { return conv(x, weight, op::Conv{}); }

Normalized batch_norm(Tensor x, Tensor scale, Tensor shift, Tensor residual,
                      const op::BatchNorm& norm) {
  check_norm(x, residual, {scale, shift});
  const Extents in(x.type());
  require(norm.groups >= 1 && in.count / norm.groups * in.pixels() >= 2,
          "{} in {} groups leaves no variance", to_string(x.type()), norm.groups);
  const TensorType vector = channel_vector(x);
  const TensorType moments{vector.dtype, {norm.groups, 2, in.channels}};
  const auto out =
      x.graph->add(norm, {x, scale, shift, residual}, {x.type(), moments, vector, vector});
  return {out[op::BatchNorm::y], out[op::BatchNorm::mean], out[op::BatchNorm::variance]};
}

Tensor frozen_norm(Tensor x, Tensor scale, Tensor shift, Tensor residual, Tensor mean,
                   Tensor variance, bool relu) {
  check_norm(x, residual, {scale, shift, mean, variance});
  return append(op::FrozenNorm{relu}, {x, scale, shift, residual, mean, variance}, x.type());
}

Tensor max_pool(Tensor x, const op::MaxPool& pool) {
  const Extents in(x.type());
  const Shape shape{in.count, window_count(in.height, pool.size, pool.stride, pool.padding),
                    window_count(in.width, pool.size, pool.stride, pool.padding), in.channels};
  return x.graph->add(pool, {x}, {{x.dtype(), shape}, {DType::u8, shape}}).front();
}

Tensor max_pool(Tensor x) { return max_pool(x, op::MaxPool{}); }

Tensor average_pool(Tensor x) {
  const Extents in(x.type());
  return append(op::AveragePool{}, {x}, {master_type(x.dtype()), {in.count, in.channels}});
}

Tensor regroup(Tensor x, int64_t groups) { return append_regroup(x, {.groups = groups}); }
Tensor ungroup(Tensor x, int64_t groups) {
  return append_regroup(x, {.groups = groups, .inverse = true});
}

Tensor cast(Tensor x, DType dtype) {
  return x.dtype() == dtype ? x : append(op::Cast{}, {x}, {dtype, x.shape()});
}

Tensor reshape(Tensor x, const Shape& shape) {
  const TensorType result{master_type(x.dtype()), shape};
  require_fit(result.elements() == x.type().elements(), "reshape", x.type(), result);
  return append(op::Cast{}, {x}, result);
}

Tensor stop_gradient(Tensor x) { return append(op::Cast{.stops_gradient = true}, {x}, x.type()); }

Tensor cells(Tensor map) {
  const Extents in(map.type());
  return reshape(map, {in.count, in.pixels(), in.channels});
}

Tensor affine(Tensor x, double factor, double offset) {
  return unary(x, op::Unary::affine, factor, offset);
}
Tensor pow(Tensor x, double exponent) { return unary(x, op::Unary::power, exponent); }
Tensor exp(Tensor x) { return unary(x, op::Unary::exp); }
Tensor softplus(Tensor x) { return unary(x, op::Unary::softplus); }
Tensor sigmoid(Tensor x) { return unary(x, op::Unary::sigmoid); }
Tensor at_least(Tensor x, double floor) { return unary(x, op::Unary::at_least, floor); }
Tensor above(Tensor x, double threshold) { return unary(x, op::Unary::above, threshold); }
Tensor is_finite(Tensor x) { return unary(x, op::Unary::is_finite); }

Tensor gelu(Tensor x) { return x * unary(x, op::Unary::normal_cdf); }

Tensor operator/(Tensor x, Scalar divisor) {
  return divisor.tensor ? x * pow(divisor.tensor, -1) : x / divisor.constant;
}
Tensor operator+(Tensor a, Tensor b) { return binary(a, b, op::Binary::add); }
Tensor operator-(Tensor a, Tensor b) { return binary(a, b, op::Binary::subtract); }
Tensor operator*(Tensor a, Tensor b) { return binary(a, b, op::Binary::multiply); }

Tensor reduce(Tensor x, const op::Reduce& reduction, const Shape& shape) {
  const TensorType result{master_type(x.dtype()), shape};
  require_fit(x.dtype() == result.dtype && repeats_to(result, x.type()), "reduction", result,
              x.type());
  return append(reduction, {x}, result);
}

Tensor broadcast(Tensor x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const TensorType result{master_type(x.dtype()), shape};
  require_fit(x.dtype() == result.dtype && repeats_to(x.type(), result), "broadcast", x.type(),
              result);
  return append(op::Broadcast{}, {x}, result);
}

Tensor matmul(Tensor a, Tensor b, const op::MatMul& product) {
  const int64_t count = product.batched ? a.shape().at(0) : 1;
  const auto sides = [&](Tensor x, bool transposed) {
    const int64_t rows = x.type().rows() / count;
    return transposed ? Shape{x.type().columns(), rows} : Shape{rows, x.type().columns()};
  };
  const Shape left = sides(a, product.transpose_a);
  const Shape right = sides(b, product.transpose_b);
  require_fit(a.shape().size() >= 2 && b.shape().size() >= 2 && left[1] == right[0] &&
                  (!product.batched || b.shape()[0] == count) && a.dtype() == b.dtype() &&
                  a.dtype() == master_type(a.dtype()),
              "matrix product", a.type(), b.type());
  Shape shape = product.transpose_a ? left : a.shape();
  if (product.batched) shape = {count, left[0], 0};
  shape.back() = right[1];
  return append(product, {a, b}, {a.dtype(), shape});
}

Tensor matmul(Tensor a, Tensor b) { return matmul(a, b, op::MatMul{}); }
Tensor similarities(Tensor a, Tensor b) { return matmul(a, b, {.transpose_b = true}); }
Tensor similarities_by_image(Tensor a, Tensor b) {
  return matmul(a, b, {.transpose_b = true, .batched = true});
}

Tensor mask(Tensor x, Tensor columns, double value) {
  const TensorType wanted{master_type(x.dtype()), {x.type().rows(), 1}};
  require_fit(x.dtype() == wanted.dtype && columns.type() == wanted, "mask", columns.type(),
              x.type());
  return append(op::Mask{value}, {x, columns}, x.type());
}

Tensor one_hot(Tensor x, Tensor columns) { return mask(stop_gradient(x) * 0.0, columns, 1); }

// The columns get falling weights, so the first of a row's maxima has the greatest. No index is
// computed, so a NaN cannot cause a write out of bounds.
Tensor one_hot_maximum(Tensor x) {
  x = stop_gradient(x);
  std::vector<double> weights(x.type().columns());
  std::iota(weights.rbegin(), weights.rend(), 1);
  const Tensor is_maximum = affine(above(reduce_rows(x, op::Reduce::maximum) - x, 0), -1, 1);
  const Tensor weighted =
      is_maximum * x.graph->constant({x.dtype(), {x.type().columns()}}, weights);
  return above(weighted - reduce_rows(weighted, op::Reduce::maximum), -0.5);
}

Tensor column_sums(Tensor x) { return reduce(x, {op::Reduce::sum}, {x.type().columns()}); }
Tensor column_means(Tensor x) { return column_sums(x) / static_cast<double>(x.type().rows()); }
Tensor row_sums(Tensor x) { return reduce_rows(x, op::Reduce::sum); }
Tensor row_log_sum_exp(Tensor x) { return reduce_rows(x, op::Reduce::log_sum_exp); }
Tensor softmax(Tensor x) { return exp(x - row_log_sum_exp(x)); }
Tensor sum(Tensor x) { return reduce(x, {op::Reduce::sum}, {}); }
Tensor mean(Tensor x) { return sum(x) / static_cast<double>(x.type().elements()); }
Tensor sum_of_squares(Tensor x) { return reduce(x, {op::Reduce::sum_of_squares}, {}); }

Tensor l2_normalize(Tensor x) {
  // Lengths are floored at 1e-12, as in PyTorch. The root is taken before the reciprocal, because
  // the derivative of squares^-0.5 at the floor is within a hundredfold of fp32's largest number.
  const Tensor squares = reduce_rows(x, op::Reduce::sum_of_squares);
  return x * pow(pow(at_least(squares, 1e-24), 0.5), -1);
}

}  // namespace passl
