// The CUDA kernels of op::ColorAugment.

#include "backends/arithmetic/color_augment.h"
#include "backends/cuda/kernels/divisor.cuh"
#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/kernels/launch.cuh"
#include "core/graph/extents.h"
#include "core/operations/color_augment.h"

namespace passl::cuda {
namespace {

using color_augment::load;
using color_augment::store;

struct Settings {
  const float* first;
  int64_t columns;

  __device__ const float* of(int64_t image) const { return first + image * columns; }
};

/// Computes each image's mean luma just before its contrast edit. One block takes a whole image,
/// which fixes the order of the sum.
__global__ void __launch_bounds__(kThreads)
    mean_gray_kernel(const uint8_t* x, int64_t pixels, Settings settings, float* grays) {
  const color_augment::Edits edits{settings.of(blockIdx.x)};
  const int64_t before = edits.contrast_at();
  float total = 0;
  for (int64_t i = thread_index(); before < op::ColorAugment::kEdits && i < pixels; i += kThreads)
    total += color::luma(edits.apply(load(x, blockIdx.x * pixels + i), before, 0));
  total = across_warps(across_warp(total));
  if (thread_index() == 0) grays[blockIdx.x] = total / static_cast<float>(pixels);
}

__global__ void __launch_bounds__(kThreads)
    recolor_kernel(const uint8_t* x, int64_t images, Divisor pixels, Settings settings,
                   const float* grays, uint8_t* y) {
  for_each_item(images * pixels.value(), [&](int64_t i) {
    const int64_t image = pixels.divide(i).quotient;
    const color_augment::Edits edits{settings.of(image)};
    store(y, i, edits.apply(load(x, i), op::ColorAugment::kEdits, grays[image]));
  });
}

/// It blurs along the rows into floats, or down the columns of those into bytes.
template <class From, class To>
__global__ void __launch_bounds__(kThreads)
    blur_kernel(const From* x, int64_t images, Divisor height, Divisor width, Settings settings,
                To* y) {
  constexpr bool kAlongRows = std::is_same_v<To, float>;
  const auto length = static_cast<int>(kAlongRows ? width.value() : height.value());
  for_each_item(images * height.value() * width.value(), [&](int64_t i) {
    const auto [line, column] = width.divide(i);
    const auto [image, row] = height.divide(line);
    store(y, i,
          color_augment::blurred(x, i, static_cast<int>(kAlongRows ? column : row), length,
                                 kAlongRows ? 1 : width.value(), settings.of(image)));
  });
}

}  // namespace

Kernel prepare(const op::ColorAugment& op, const Operation& operation, const Device& device) {
  const Extents sizes(operation.inputs[0]);
  const bool blurs = op.kind == op::ColorAugment::blur;
  const Grid grid = grid_for(sizes.count * sizes.pixels(), device);
  return {[=, columns = operation.inputs[1].columns()](const Arguments& args) {
            const Settings settings{args.in<float>(1) + op.column, columns};
            const auto* x = args.in<uint8_t>(0);
            auto* scratch = args.scratch<float>();
            auto* y = args.out<uint8_t>();
            if (blurs) {
              const Divisor height(sizes.height);
              const Divisor width(sizes.width);
              launch(blur_kernel<uint8_t, float>, device, grid, x, sizes.count, height, width,
                     settings, scratch);
              launch(blur_kernel<float, uint8_t>, device, grid, scratch, sizes.count, height, width,
                     settings, y);
            } else {
              launch(mean_gray_kernel, device, {sizes.count, kWarps}, x, sizes.pixels(), settings,
                     scratch);
              launch(recolor_kernel, device, grid, x, sizes.count, Divisor(sizes.pixels()),
                     settings, scratch, y);
            }
          },
          (blurs ? operation.inputs[0].elements() : sizes.count) * sizeof(float)};
}

}  // namespace passl::cuda
