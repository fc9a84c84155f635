#include "backends/cuda/cudnn/conv_plan.h"

#include <array>
#include <utility>

#include "core/graph/extents.h"
#include "core/operations/convolution.h"
#include "core/support/error.h"

namespace passl::cuda {
namespace {

constexpr std::array<int64_t, 3> kIds{'x', 'w', 'y'};

/// cuDNN has a separate set of names for each direction.
struct Names {
  cudnnBackendDescriptorType_t operation;
  Descriptor::Name conv, x, weight, y, alpha, beta;
};

constexpr std::array<Names, 3> kNames{{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
}};

/// cuDNN always lists dimensions as NCHW. The strides are what make a tensor NHWC.
Descriptor describe(const TensorType& type, int64_t id) {
  const Extents e(type);
  return cuda::describe({.id = id,
                         .dtype = type.dtype,
                         .sizes = {e.count, e.channels, e.height, e.width},
                         .strides = {e.pixels() * e.channels, 1, e.width * e.channels, e.channels},
                         .alignment = 32});
}

Descriptor describe(op::Conv conv) {
  constexpr cudnnDataType_t kSums = CUDNN_DATA_FLOAT;
  constexpr cudnnConvolutionMode_t kMode = CUDNN_CROSS_CORRELATION;  // the default flips filters
  return Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &kSums)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, &kMode)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 2)
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, std::array{conv.padding, conv.padding})
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, std::array{conv.padding, conv.padding})
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, std::array<int64_t, 2>{1, 1})
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, std::array{conv.stride, conv.stride})
      .finalize();
}

}  // namespace

std::string to_string(const ConvProblem& problem) {
  constexpr std::array kDirections{"forward pass", "input gradient", "weight gradient"};
  return fmt::format("the {} of {} * {} -> {} at stride {} and padding {}",
                     kDirections.at(problem.direction), to_string(problem.x),
                     to_string(problem.weight), to_string(problem.y), problem.conv.stride,
                     problem.conv.padding);
}

Descriptor graph_of(const ConvProblem& problem, cudnnHandle_t handle) {
  const Names& names = kNames.at(problem.direction);
  constexpr float kAlpha = 1;
  constexpr float kBeta = 0;
  Descriptor operation(names.operation);
  operation.set(names.conv, describe(problem.conv))
      .set(names.x, describe(problem.x, kIds[0]))
      .set(names.weight, describe(problem.weight, kIds[1]))
      .set(names.y, describe(problem.y, kIds[2]))
      .set(names.alpha, CUDNN_TYPE_FLOAT, &kAlpha)
      .set(names.beta, CUDNN_TYPE_FLOAT, &kBeta)
      .finalize();
  return graph_of(std::span(&operation, 1), handle);
}

void ConvPlan::run(const void* x, const void* weight, const void* y, void* workspace) const {
  execute(kIds, std::array{x, weight, y}, workspace);
}

}  // namespace passl::cuda
