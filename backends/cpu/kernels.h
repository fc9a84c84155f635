#pragma once

// Declares the CPU kernel of every operation, by source file, and a few helpers for writing them.

#include <type_traits>

#include "core/graph/bfloat16.h"
#include "core/operations/list.h"
#include "core/runtime/backend.h"
#include "core/support/error.h"

namespace passl::cpu {

// convolution/convolution.cpp
Kernel prepare(const op::Conv& op, const Operation& operation);
Kernel prepare(const op::ConvInputGrad& op, const Operation& operation);
Kernel prepare(const op::ConvWeightGrad& op, const Operation& operation);
std::optional<Kernel> prepare_folded(const Operation& conv, const op::FrozenNorm& norm);

// convolution/onednn.cpp
Kernel prepare(const op::MatMul& op, const Operation& operation);

// norm.cpp and norm_gradient.cpp
Kernel prepare(const op::BatchNorm& op, const Operation& operation);
Kernel prepare(const op::BatchNormGrad& op, const Operation& operation);
Kernel prepare(const op::FrozenNorm& op, const Operation& operation);
Kernel prepare(const op::MergeGroups& op, const Operation& operation);

// layers/
Kernel prepare(const op::Linear& op, const Operation& operation);
Kernel prepare(const op::LayerNorm& op, const Operation& operation);
Kernel prepare(const op::DepthwiseConv& op, const Operation& operation);
Kernel prepare(const op::SpliceTokens& op, const Operation& operation);
Kernel prepare(const op::SelectTokens& op, const Operation& operation);
Kernel prepare(const op::Attention& op, const Operation& operation);
Kernel prepare(const op::LinearGrad& op, const Operation& operation);
Kernel prepare(const op::LayerNormGrad& op, const Operation& operation);
Kernel prepare(const op::DepthwiseConvGrad& op, const Operation& operation);
Kernel prepare(const op::AttentionGrad& op, const Operation& operation);

// pooling.cpp
Kernel prepare(const op::MaxPool& op, const Operation& operation);
Kernel prepare(const op::MaxPoolGrad& op, const Operation& operation);
Kernel prepare(const op::AveragePool& op, const Operation& operation);
Kernel prepare(const op::AveragePoolGrad& op, const Operation& operation);

// elementwise.cpp
Kernel prepare(const op::Standardize& op, const Operation& operation);
Kernel prepare(const op::Cast& op, const Operation& operation);
Kernel prepare(const op::Unary& op, const Operation& operation);
Kernel prepare(const op::Binary& op, const Operation& operation);
Kernel prepare(const op::Broadcast& op, const Operation& operation);
Kernel prepare(const op::Mask& op, const Operation& operation);

// color_augment.cpp
Kernel prepare(const op::ColorAugment& op, const Operation& operation);

// rows.cpp
Kernel prepare(const op::Regroup& op, const Operation& operation);
Kernel prepare(const op::GatherRows& op, const Operation& operation);
Kernel prepare(const op::MoveRows& op, const Operation& operation);

// reduce.cpp
Kernel prepare(const op::Reduce& op, const Operation& operation);

// updates.cpp
Kernel prepare(const op::SgdUpdate& op, const Operation& operation);
Kernel prepare(const op::SegmentProducts& op, const Operation& operation);
Kernel prepare(const op::SegmentUpdate& op, const Operation& operation);
Kernel prepare(const op::MovingAverage& op, const Operation& operation);
Kernel prepare(const op::Enqueue& op, const Operation& operation);

/// Calls `make` with a zero of the C++ type that `dtype` names, which must be f32 or bf16.
template <class Make>
Kernel for_type(DType dtype, const Make& make) {
  require(dtype == DType::f32 || dtype == DType::bf16, "the CPU back end has no {} kernels",
          name_of(dtype));
  return dtype == DType::f32 ? make(float{}) : make(BFloat16{});
}

/// Wraps a function object that also knows its `workspace_bytes()`.
template <class Pass>
Kernel as_kernel(const Pass& pass) {
  return {pass, pass.workspace_bytes()};
}

/// Calls `action` with `value` as a compile-time constant. `value` must be at most Last. A loop
/// inside `action` is thus compiled once for each value, and has no branch on it.
template <auto Last, class Action>
decltype(auto) with_constant(decltype(Last) value, const Action& action) {
  using T = decltype(Last);
  if constexpr (Last != T{}) {
    if (value != Last) return with_constant<static_cast<T>(Last - 1)>(value, action);
  }
  return action(std::integral_constant<T, Last>{});
}

}  // namespace passl::cpu
