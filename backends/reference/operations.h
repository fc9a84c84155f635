#pragma once

// The definition of each operation, as plain float64 loops that are written to be read. They share
// no arithmetic with the fast back ends, so that they can check those.

#include <span>

#include "core/operations/list.h"
#include "core/runtime/backend.h"

namespace passl::reference {

/// One launch of an operation: the types of its operands together with their memory.
struct Call {
  const Operation& operation;
  const Arguments& arguments;

  const TensorType& in_type(size_t slot) const { return operation.inputs[slot]; }
  const TensorType& out_type(size_t slot = 0) const { return operation.outputs[slot]; }

  /// These two return an empty span for an absent operand.
  template <class T = double>
  std::span<const T> in(size_t slot) const {
    return {arguments.in<T>(slot), in_type(slot).bytes() / sizeof(T)};
  }
  template <class T = double>
  std::span<T> out(size_t slot = 0) const {
    return {arguments.out<T>(slot), out_type(slot).bytes() / sizeof(T)};
  }
};

/// Returns an element of an optional operand, or `otherwise` if the operand is absent.
inline double element_or(std::span<const double> optional, int64_t index, double otherwise) {
  return optional.empty() ? otherwise : optional[index];
}

// images.cpp
void run(const op::Standardize& op, const Call& call);
void run(const op::Conv& op, const Call& call);
void run(const op::ConvInputGrad& op, const Call& call);
void run(const op::ConvWeightGrad& op, const Call& call);
void run(const op::MaxPool& op, const Call& call);
void run(const op::MaxPoolGrad& op, const Call& call);
void run(const op::AveragePool& op, const Call& call);
void run(const op::AveragePoolGrad& op, const Call& call);
void run(const op::Regroup& op, const Call& call);

// norm.cpp
void run(const op::BatchNorm& op, const Call& call);
void run(const op::BatchNormGrad& op, const Call& call);
void run(const op::FrozenNorm& op, const Call& call);
void run(const op::MergeGroups& op, const Call& call);

// layers.cpp
void run(const op::Linear& op, const Call& call);
void run(const op::LinearGrad& op, const Call& call);
void run(const op::LayerNorm& op, const Call& call);
void run(const op::LayerNormGrad& op, const Call& call);
void run(const op::DepthwiseConv& op, const Call& call);
void run(const op::DepthwiseConvGrad& op, const Call& call);

// tokens.cpp
void run(const op::SpliceTokens& op, const Call& call);
void run(const op::SelectTokens& op, const Call& call);
void run(const op::Attention& op, const Call& call);
void run(const op::AttentionGrad& op, const Call& call);

// color_augment.cpp
void run(const op::ColorAugment& op, const Call& call);

// rows.cpp
void run(const op::GatherRows& op, const Call& call);
void run(const op::MoveRows& op, const Call& call);

// matrices.cpp
void run(const op::Cast& op, const Call& call);
void run(const op::Unary& op, const Call& call);
void run(const op::Binary& op, const Call& call);
void run(const op::Reduce& op, const Call& call);
void run(const op::Broadcast& op, const Call& call);
void run(const op::MatMul& op, const Call& call);
void run(const op::Mask& op, const Call& call);

// updates.cpp
void run(const op::SgdUpdate& op, const Call& call);
void run(const op::SegmentProducts& op, const Call& call);
void run(const op::SegmentUpdate& op, const Call& call);
void run(const op::MovingAverage& op, const Call& call);
void run(const op::Enqueue& op, const Call& call);

}  // namespace passl::reference
