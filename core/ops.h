#pragma once

#include "core/graph/graph.h"

/// The notation that models and losses are written in. Each function checks its operands' shapes
/// and appends to their graph; nothing is computed.
namespace passl {

// Networks

Tensor standardize(Tensor bytes, const op::Standardize& statistics, DType dtype);
Tensor conv(Tensor x, Tensor weight, op::Conv conv = {});

struct Normalized {
  Tensor y;
  Tensor mean;
  Tensor variance;
};
Normalized batch_norm(Tensor x, Tensor scale, Tensor shift, Tensor residual, op::BatchNorm norm);
Tensor frozen_norm(Tensor x, Tensor scale, Tensor shift, Tensor residual, Tensor mean,
                   Tensor variance, bool relu);

Tensor max_pool(Tensor x, op::MaxPool pool = {});
Tensor average_pool(Tensor x);
/// Deals image i to group i mod `groups`; `ungroup` restores the order.
Tensor regroup(Tensor x, int64_t groups);
Tensor ungroup(Tensor x, int64_t groups);

// Element by element

Tensor cast(Tensor x, DType dtype);
/// The same numbers in another shape, and in the master type.
Tensor reshape(Tensor x, const Shape& shape);
/// The same numbers, as a constant to the backward pass.
Tensor stop_gradient(Tensor x);
Tensor affine(Tensor x, double factor, double offset);
Tensor pow(Tensor x, double exponent);
Tensor exp(Tensor x);
Tensor softplus(Tensor x);
Tensor sigmoid(Tensor x);
Tensor at_least(Tensor x, double floor);
Tensor above(Tensor x, double threshold);
Tensor is_finite(Tensor x);
inline Tensor relu(Tensor x) { return at_least(x, 0); }
Tensor gelu(Tensor x);

Tensor operator+(Tensor a, Tensor b);
Tensor operator-(Tensor a, Tensor b);
Tensor operator*(Tensor a, Tensor b);
inline Tensor operator+(Tensor x, double offset) { return affine(x, 1, offset); }
inline Tensor operator*(Tensor x, double factor) { return affine(x, factor, 0); }
inline Tensor operator/(Tensor x, double divisor) { return affine(x, 1 / divisor, 0); }

/// A number that is known now, or a tensor that holds it when the step runs.
struct Scalar {
  Scalar(double value) : constant(value) {}  // NOLINT(google-explicit-constructor)
  Scalar(Tensor value) : tensor(value) {}    // NOLINT(google-explicit-constructor)

  double constant = 0;
  Tensor tensor;
};
Tensor operator/(Tensor x, Scalar divisor);
inline Tensor operator*(Tensor x, Scalar factor) {
  return factor.tensor ? x * factor.tensor : x * factor.constant;
}

// Matrices. A tensor of higher rank counts as one, with its last dimension as the columns.

/// `shape` must be x's with rows, columns or both reduced to one.
Tensor reduce(Tensor x, op::Reduce::Function function, const Shape& shape);
Tensor broadcast(Tensor x, const Shape& shape);
Tensor matmul(Tensor a, Tensor b, op::MatMul transposes = {});

/// x with `value` in one column of each row; `columns` is [rows, 1].
Tensor mask(Tensor x, Tensor columns, double value);

/// 1 in one column of each of x's rows, and 0 in the others.
Tensor one_hot(Tensor x, Tensor columns);
/// The same for the column of each row's first maximum. It has no gradient.
Tensor one_hot_maximum(Tensor x);

/// [rows, columns] -> [columns]
Tensor column_sums(Tensor x);
Tensor column_means(Tensor x);
/// [rows, columns] -> [rows, 1]
Tensor row_sums(Tensor x);
Tensor row_log_sum_exp(Tensor x);
/// Anything -> a scalar
Tensor sum(Tensor x);
Tensor mean(Tensor x);
Tensor sum_of_squares(Tensor x);

/// Of each row.
Tensor softmax(Tensor x);
/// Scales each row to unit length.
Tensor l2_normalize(Tensor x);
/// The dot product of every row of `a` with every row of `b`.
inline Tensor similarities(Tensor a, Tensor b) { return matmul(a, b, {.transpose_b = true}); }

/// The same within each image: [images, m, dim] and [images, n, dim] -> [images, m, n].
inline Tensor similarities_by_image(Tensor a, Tensor b) {
  return matmul(a, b, {.transpose_b = true, .batched = true});
}
/// A feature map [images, height, width, channels] as [images, cells, channels].
Tensor cells(Tensor map);

}  // namespace passl
