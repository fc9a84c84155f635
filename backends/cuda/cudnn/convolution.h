#pragma once

// The CUDA kernels of convolution and its two gradients, which run through cuDNN.

#include "backends/cuda/runtime.h"
#include "core/operations/list.h"

namespace passl::cuda {

class ConvPlanner;

Kernel prepare(const op::Conv& op, const Operation& operation, const Device& device,
               ConvPlanner& planner);
Kernel prepare(const op::ConvInputGrad& op, const Operation& operation, const Device& device,
               ConvPlanner& planner);
Kernel prepare(const op::ConvWeightGrad& op, const Operation& operation, const Device& device,
               ConvPlanner& planner);

}  // namespace passl::cuda
