#pragma once

// Declares, by source file, the operations that our own CUDA kernels run. cuDNN and cuBLAS run the
// rest.

#include <functional>

#include "backends/cuda/blas.h"
#include "backends/cuda/runtime.h"
#include "core/operations/list.h"

namespace passl::cuda {

// elementwise.cu
Kernel prepare(const op::Standardize& op, const Operation& operation, const Device& device);
Kernel prepare(const op::Cast& op, const Operation& operation, const Device& device);
Kernel prepare(const op::Unary& op, const Operation& operation, const Device& device);
Kernel prepare(const op::Binary& op, const Operation& operation, const Device& device);
Kernel prepare(const op::Broadcast& op, const Operation& operation, const Device& device);
Kernel prepare(const op::Mask& op, const Operation& operation, const Device& device);

/// Converts a matrix to another element type. If the column counts differ, it drops columns or
/// appends columns of zeros.
using Converter = std::function<void(const std::byte* from, std::byte* to)>;
Converter converter(const TensorType& from, const TensorType& to, const Device& device);

/// Returns an error if this program holds no code that the current GPU and driver can run.
cudaError_t load_kernels();

// norm/norm.cu and norm/norm_gradient.cu
Kernel prepare(const op::BatchNorm& op, const Operation& operation, const Device& device);
Kernel prepare(const op::FrozenNorm& op, const Operation& operation, const Device& device);
Kernel prepare(const op::MergeGroups& op, const Operation& operation, const Device& device);
Kernel prepare(const op::BatchNormGrad& op, const Operation& operation, const Device& device);

// linear.cu, whose kernels run before and after cuBLAS's products
Kernel prepare(const op::Linear& op, const Operation& operation, const Device& device,
               const Blas& blas);
/// Copies `rows` rows of a linear layer's left factor, from number `first` on. A row is one patch
/// of x, padded with zeros to `padded_depth` elements.
using PatchCutter =
    std::function<void(const std::byte* x, int64_t first, int64_t rows, std::byte* y)>;
PatchCutter patch_cutter(const TensorType& x, int64_t patch, int64_t padded_depth,
                         const Device& device);

// linear_gradient.cu, whose kernels run before and after the gradients of a 1x1 convolution
class ConvPlanner;
Kernel prepare(const op::LinearGrad& op, const Operation& operation, const Device& device,
               ConvPlanner& planner);

// layer_norm.cu
Kernel prepare(const op::LayerNorm& op, const Operation& operation, const Device& device);
Kernel prepare(const op::LayerNormGrad& op, const Operation& operation, const Device& device);

// depthwise.cu
Kernel prepare(const op::DepthwiseConv& op, const Operation& operation, const Device& device);
Kernel prepare(const op::DepthwiseConvGrad& op, const Operation& operation, const Device& device);

// tokens.cu
Kernel prepare(const op::SpliceTokens& op, const Operation& operation, const Device& device);
Kernel prepare(const op::SelectTokens& op, const Operation& operation, const Device& device);

// pooling.cu
Kernel prepare(const op::MaxPool& op, const Operation& operation, const Device& device);
Kernel prepare(const op::MaxPoolGrad& op, const Operation& operation, const Device& device);
Kernel prepare(const op::AveragePool& op, const Operation& operation, const Device& device);
Kernel prepare(const op::AveragePoolGrad& op, const Operation& operation, const Device& device);

// reduce.cu
Kernel prepare(const op::Reduce& op, const Operation& operation, const Device& device);

// color_augment.cu
Kernel prepare(const op::ColorAugment& op, const Operation& operation, const Device& device);

// rows.cu
Kernel prepare(const op::Regroup& op, const Operation& operation, const Device& device);
Kernel prepare(const op::GatherRows& op, const Operation& operation, const Device& device);
Kernel prepare(const op::MoveRows& op, const Operation& operation, const Device& device);
Kernel prepare(const op::Enqueue& op, const Operation& operation, const Device& device);

// segments.cu
Kernel prepare(const op::SegmentProducts& op, const Operation& operation, const Device& device);
Kernel prepare(const op::SegmentUpdate& op, const Operation& operation, const Device& device);

// updates.cu
Kernel prepare(const op::SgdUpdate& op, const Operation& operation, const Device& device);
Kernel prepare(const op::MovingAverage& op, const Operation& operation, const Device& device);

}  // namespace passl::cuda
