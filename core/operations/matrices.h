#pragma once

// Reductions and products of matrices. A tensor of any rank counts as a matrix whose columns are
// its last dimension.

#include <cstdint>

#include "core/operations/operation.h"

namespace passl::op {

/// x[rows, columns] -> y[1, columns], y[rows, 1] or a scalar. The shape of y says what is reduced.
struct Reduce {
  enum Function : uint8_t { sum, sum_of_squares, maximum, log_sum_exp };
  Function function = sum;

  static constexpr std::string_view kName = "Reduce";
  static constexpr BatchUse kBatchUse = BatchUse::conditional;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

/// a[rows, depth], b[depth, columns] -> y[rows, columns], after any transposing of a and b. If
/// `batched`, all three tensors hold one matrix for each item of their first dimension.
struct MatMul {
  bool transpose_a = false;
  bool transpose_b = false;
  bool batched = false;

  static constexpr std::string_view kName = "MatMul";
  static constexpr BatchUse kBatchUse = BatchUse::conditional;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& operation) {
    // Each element of `a` meets each column of the result once.
    return operation.inputs[0].elements() * operation.outputs[0].columns();
  }
};

/// Describes a MatMul as `count` products of [rows, depth] by [depth, columns].
struct MatMulSizes {
  MatMulSizes(const MatMul& op, const Operation& operation)
      : count(op.batched ? operation.outputs[0].shape[0] : 1),
        rows(operation.outputs[0].rows() / count),
        columns(operation.outputs[0].columns()),
        depth(operation.inputs[0].elements() / count / rows) {}

  int64_t count;
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

}  // namespace passl::op
