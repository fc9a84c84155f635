#pragma once

// The notation that models and losses are written in. Each function checks the shapes of its
// operands and appends operations to their graph. Nothing is computed until a Program runs.

#include "core/graph/graph.h"

namespace passl {

// A caller that passes one of these structs includes its family's header from core/operations.
// Leaving them undefined here means that an edit to one family rebuilds only its users.
namespace op {
struct Standardize;  // standardize.h
struct Conv;         // convolution.h
struct BatchNorm;    // norm.h
struct MaxPool;      // pooling.h
struct Reduce;       // matrices.h
struct MatMul;       // matrices.h
}  // namespace op

// Layers of networks

/// Turns pixels [N, H, W, C] into (pixel - mean) / deviation, in `dtype`.
Tensor standardize(Tensor pixels, const op::Standardize& statistics, DType dtype);
/// x [N, H, W, C] and weight [K, R, S, C] give [N, P, Q, K]. Matrices x [N, C] and weight [K, C]
/// give [N, K], which is a linear layer.
Tensor conv(Tensor x, Tensor weight, const op::Conv& conv);
/// Convolves with a stride of 1 and no padding.
Tensor conv(Tensor x, Tensor weight);

struct Normalized {
  Tensor y;
  Tensor mean;      // [C]: the average of the groups' means
  Tensor variance;  // [C]: the average of the groups' unbiased variances
};
/// Normalises x with the batch's statistics. `residual` may be absent.
Normalized batch_norm(Tensor x, Tensor scale, Tensor shift, Tensor residual,
                      const op::BatchNorm& norm);
/// Normalises x with the given statistics, which get no gradient.
Tensor frozen_norm(Tensor x, Tensor scale, Tensor shift, Tensor residual, Tensor mean,
                   Tensor variance, bool relu);

Tensor max_pool(Tensor x, const op::MaxPool& pool);
/// Pools over windows of 3x3, with a stride of 2 and a padding of 1.
Tensor max_pool(Tensor x);
/// [N, H, W, C] -> [N, C], in the master type.
Tensor average_pool(Tensor x);
/// Moves image i into batch-norm group i mod `groups`. `ungroup` restores the order.
Tensor regroup(Tensor x, int64_t groups);
Tensor ungroup(Tensor x, int64_t groups);

// Element by element

Tensor cast(Tensor x, DType dtype);
/// Copies x into another shape, and into the master type.
Tensor reshape(Tensor x, const Shape& shape);
/// Returns a copy of x that the backward pass treats as a constant.
Tensor stop_gradient(Tensor x);
/// x * factor + offset
Tensor affine(Tensor x, double factor, double offset);
Tensor pow(Tensor x, double exponent);
Tensor exp(Tensor x);
Tensor softplus(Tensor x);
Tensor sigmoid(Tensor x);
/// max(x, floor), except that NaN stays NaN.
Tensor at_least(Tensor x, double floor);
/// Gives 1 where x > threshold, and 0 elsewhere.
Tensor above(Tensor x, double threshold);
/// Gives 1 where x is finite, and 0 elsewhere.
Tensor is_finite(Tensor x);
inline Tensor relu(Tensor x) { return at_least(x, 0); }
Tensor gelu(Tensor x);

// An operand with one row or one column is repeated to fit the other.
Tensor operator+(Tensor a, Tensor b);
Tensor operator-(Tensor a, Tensor b);
Tensor operator*(Tensor a, Tensor b);
inline Tensor operator+(Tensor x, double offset) { return affine(x, 1, offset); }
inline Tensor operator*(Tensor x, double factor) { return affine(x, factor, 0); }
inline Tensor operator/(Tensor x, double divisor) { return affine(x, 1 / divisor, 0); }

/// A number that is known while tracing, or a tensor that will hold it when the step runs.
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

// Matrices. A tensor of higher rank counts as a matrix whose columns are its last dimension.

/// `shape` must be the shape of x with its rows, its columns or both reduced to one.
Tensor reduce(Tensor x, const op::Reduce& reduction, const Shape& shape);
/// Repeats the single row, column or element of x to fill `shape`.
Tensor broadcast(Tensor x, const Shape& shape);
Tensor matmul(Tensor a, Tensor b, const op::MatMul& product);
/// [rows, depth] and [depth, columns] -> [rows, columns]
Tensor matmul(Tensor a, Tensor b);

/// Copies x, and writes `value` in one column of each row. `columns` is [rows, 1].
Tensor mask(Tensor x, Tensor columns, double value);

/// Returns a tensor shaped like x, with 1 in the given column of each row and 0 in the others.
Tensor one_hot(Tensor x, Tensor columns);
/// Marks the first maximum of each row with 1, and the rest with 0. It has no gradient.
Tensor one_hot_maximum(Tensor x);

// [rows, columns] -> [columns]
Tensor column_sums(Tensor x);
Tensor column_means(Tensor x);
// [rows, columns] -> [rows, 1]
Tensor row_sums(Tensor x);
Tensor row_log_sum_exp(Tensor x);
// Any shape -> a scalar
Tensor sum(Tensor x);
Tensor mean(Tensor x);
Tensor sum_of_squares(Tensor x);

/// Takes the softmax of each row.
Tensor softmax(Tensor x);
/// Scales each row to unit length.
Tensor l2_normalize(Tensor x);
/// Takes the dot product of every row of `a` with every row of `b`: [m, dim] and [n, dim] -> [m,
/// n].
Tensor similarities(Tensor a, Tensor b);
/// Takes those dot products within each image: [images, m, dim] and [images, n, dim] ->
/// [images, m, n].
Tensor similarities_by_image(Tensor a, Tensor b);
/// Reshapes a feature map [images, height, width, channels] to [images, cells, channels].
Tensor cells(Tensor map);

}  // namespace passl
