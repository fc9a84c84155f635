// The CPU kernel of op::ColorAugment. On a CPU the loader's own colour augmentation is faster; this
// kernel exists so that every recipe runs on every device.

#include "backends/arithmetic/color_augment.h"

#include "backends/cpu/kernels.h"
#include "backends/cpu/parallel.h"
#include "core/graph/extents.h"
#include "core/operations/color_augment.h"

namespace passl::cpu {
namespace {

using color_augment::load;
using color_augment::store;

void recolor(const uint8_t* x, int64_t pixels, color_augment::Edits edits, uint8_t* y) {
  double total = 0;
  if (const int64_t before = edits.contrast_at(); before < op::ColorAugment::kEdits) {
    for (int64_t i = 0; i < pixels; ++i) total += color::luma(edits.apply(load(x, i), before, 0));
  }
  const auto gray = static_cast<float>(total / static_cast<double>(pixels));
  for (int64_t i = 0; i < pixels; ++i)
    store(y, i, edits.apply(load(x, i), op::ColorAugment::kEdits, gray));
}

void blur(const uint8_t* x, int height, int width, const float* gaussian, float* half, uint8_t* y) {
  for (int i = 0; i < height * width; ++i)
    store(half, i, color_augment::blurred(x, i, i % width, width, 1, gaussian));
  for (int i = 0; i < height * width; ++i)
    store(y, i, color_augment::blurred(half, i, i / width, height, width, gaussian));
}

}  // namespace

Kernel prepare(const op::ColorAugment& op, const Operation& operation) {
  const Extents sizes(operation.inputs[0]);
  const bool blurs = op.kind == op::ColorAugment::blur;
  return {[=, columns = operation.inputs[1].columns()](const Arguments& args) {
            parallel_for(sizes.count, [&](int64_t image) {
              const int64_t start = sizes.index(image, 0, 0);
              const uint8_t* x = args.in<uint8_t>(0) + start;
              uint8_t* y = args.out<uint8_t>() + start;
              const float* settings = args.in<float>(1) + image * columns + op.column;
              if (!blurs) return recolor(x, sizes.pixels(), {settings}, y);
              blur(x, static_cast<int>(sizes.height), static_cast<int>(sizes.width), settings,
                   args.scratch<float>() + start, y);
            });
          },
          blurs ? operation.inputs[0].elements() * sizeof(float) : 0};
}

}  // namespace passl::cpu
