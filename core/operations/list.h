#pragma once

// The one list of the operations that every back end must run. It declares their structs without
// defining them, so that a back end can declare its kernels without depending on every family.

#include <cstddef>

namespace passl::op {

template <class... Structs>
struct List {
  static constexpr size_t kSize = sizeof...(Structs);
};

/// Every operation except Collective, which a Communicator runs.
using BackendOperations = List<
    // standardize.h
    struct Standardize,
    // convolution.h
    struct Conv, struct ConvInputGrad, struct ConvWeightGrad,
    // depthwise.h, linear.h and layer_norm.h
    struct DepthwiseConv, struct DepthwiseConvGrad, struct Linear, struct LinearGrad,
    struct LayerNorm, struct LayerNormGrad,
    // tokens.h
    struct SpliceTokens, struct SelectTokens, struct Attention, struct AttentionGrad,
    // norm.h
    struct BatchNorm, struct BatchNormGrad, struct MergeGroups, struct FrozenNorm,
    // pooling.h
    struct MaxPool, struct MaxPoolGrad, struct AveragePool, struct AveragePoolGrad,
    // elementwise.h
    struct Cast, struct Unary, struct Binary, struct Broadcast, struct Mask,
    // matrices.h
    struct Reduce, struct MatMul,
    // rows.h
    struct Regroup, struct GatherRows, struct MoveRows,
    // color_augment.h
    struct ColorAugment,
    // updates.h
    struct SegmentProducts, struct SgdUpdate, struct SegmentUpdate, struct MovingAverage,
    struct Enqueue>;

}  // namespace passl::op
