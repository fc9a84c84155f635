// The CUDA kernels of op::SgdUpdate and op::MovingAverage.

#include "backends/arithmetic/updates.h"
#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/kernels/pack.cuh"
#include "core/operations/updates.h"

namespace passl::cuda {
namespace {

// The scalars that change from step to step are read from device memory, so that a captured graph
// sees their current values.

template <class P>
__global__ void __launch_bounds__(kThreads)
    sgd_kernel(int64_t packs, float momentum, float weight_decay, const float* commit,
               const float* gradient_scale, const float* rate, const P* gradient, P* weights,
               P* velocities) {
  if (*commit == 0) return;
  const arithmetic::Sgd sgd{.momentum = momentum,
                            .weight_decay = weight_decay,
                            .gradient_scale = *gradient_scale,
                            .rate = *rate};
  for_each_item(packs, [&](int64_t index) {
    const P gradients = gradient[index];
    P weight = weights[index];
    P velocity = velocities[index];
    for_each_lane<P>(
        [&](int i) { sgd.update(gradients[i], weight.elements[i], velocity.elements[i]); });
    weights[index] = weight;
    velocities[index] = velocity;
  });
}

template <class P>
__global__ void __launch_bounds__(kThreads)
    moving_average_kernel(int64_t packs, const float* commit, const float* weight, const P* source,
                          P* average) {
  if (*commit == 0) return;
  const float share = *weight;
  for_each_item(packs, [&](int64_t index) {
    const P old = average[index];
    const P target = source[index];
    average[index] =
        P::from([&](int i) { return arithmetic::moving_average(old[i], target[i], share); });
  });
}

}  // namespace

Kernel prepare(const op::SgdUpdate& op, const Operation& operation, const Device& device) {
  using Slot = op::SgdUpdate;
  const int64_t count = operation.outputs[Slot::weights].elements();
  return for_pack<float>(count, [&]<class P>(P) -> Kernel {
    return {[=, packs = count / P::kSize](const Arguments& args) {
      launch(sgd_kernel<P>, device, grid_for(packs, device), packs, static_cast<float>(op.momentum),
             static_cast<float>(op.weight_decay), args.in<float>(Slot::commit),
             args.in<float>(Slot::gradient_scale), args.in<float>(Slot::rate),
             args.in<P>(Slot::gradient), args.out<P>(Slot::weights), args.out<P>(Slot::velocity));
    }};
  });
}

Kernel prepare(const op::MovingAverage& /*op*/, const Operation& operation, const Device& device) {
  using Slot = op::MovingAverage;
  const int64_t count = operation.outputs[Slot::average].elements();
  return for_pack<float>(count, [&]<class P>(P) -> Kernel {
    return {[=, packs = count / P::kSize](const Arguments& args) {
      launch(moving_average_kernel<P>, device, grid_for(packs, device), packs,
             args.in<float>(Slot::commit), args.in<float>(Slot::weight), args.in<P>(Slot::source),
             args.out<P>(Slot::average));
    }};
  });
}

}  // namespace passl::cuda
