// The CPU kernel of op::LinearGrad. One pass takes dy back to the products, and sums the gradients
// of the bias and the scale. The other two gradients are those of a 1x1 convolution.
#include <algorithm>
#include <array>

#include "backends/arithmetic/activation.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/layers/chunk_sums.h"
#include "backends/cpu/staging.h"
#include "core/graph/extents.h"
#include "core/operations/convolution.h"
#include "core/operations/linear.h"

namespace passl::cpu {
namespace {

class LinearGradientPass {
  using Slot = op::LinearGrad;

 public:
  LinearGradientPass(const op::LinearGrad& op, const Operation& operation)
      : linear_(op.linear),
        x_(operation.inputs[Slot::x]),
        sizes_(operation),
        sums_(ChunkSums::of_tokens(sizes_.rows, sizes_.products + sizes_.columns)) {
    const op::LinearGradProducts products(operation);
    if (operation.outputs[Slot::dx].present()) to_x_ = prepare(op::ConvInputGrad{}, products.to_x);
    if (operation.outputs[Slot::dweight].present())
      to_weight_ = prepare(op::ConvWeightGrad{}, products.to_weight);
    changes_dy_ = products.gradient_bytes > 0;
    patches_at_ = sums_.bytes() + products.gradient_bytes;
    rest_at_ = patches_at_ + products.patch_bytes;
  }

  size_t workspace_bytes() const {
    return rest_at_ + std::max(to_x_.workspace_bytes, to_weight_.workspace_bytes);
  }

  void operator()(const Arguments& args) const {
    std::byte* const dproducts =
        changes_dy_ ? args.workspace + sums_.bytes() : args.inputs[Slot::dy];
    auto* const sums = args.scratch<float>();
    sums_.run(sums, [&](auto lanes, int64_t row, float* own) {
      pass_row_back<lanes>(args, row, {dproducts, x_.dtype}, own);
    });
    sums_.add_up(sums, 0, sizes_.products, args.out<float>(Slot::dbias));
    sums_.add_up(sums, sizes_.products, sizes_.columns, args.out<float>(Slot::dscale));

    const bool cuts = sizes_.patch > 1;
    std::byte* const patches = args.workspace + patches_at_;
    if (to_weight_.launch) {
      if (cuts)
        for_each_line([&](size_t in_x, size_t in_patches, size_t bytes) {
          std::copy_n(args.inputs[Slot::x] + in_x, bytes, patches + in_patches);
        });
      to_weight_.launch({std::array{cuts ? patches : args.inputs[Slot::x], dproducts},
                         args.outputs.subspan(Slot::dweight, 1), args.workspace + rest_at_});
    }
    if (!to_x_.launch) return;
    std::byte* const dx = args.outputs[Slot::dx];
    to_x_.launch({std::array{dproducts, args.inputs[Slot::weight]}, std::array{cuts ? patches : dx},
                  args.workspace + rest_at_});
    if (!cuts) return;
    if (x_.elements() > sizes_.rows * sizes_.depth) std::fill_n(dx, x_.bytes(), std::byte{});
    for_each_line([&](size_t in_x, size_t in_patches, size_t bytes) {
      std::copy_n(patches + in_patches, bytes, dx + in_x);
    });
  }

 private:
  /// The columns that are staged in fp32 at one time.
  static constexpr int64_t kRun = 256;
  using Run = std::array<float, kRun>;

  /// Calls `copy` with the byte offsets and the length of each line of each patch.
  template <class Copy>
  void for_each_line(const Copy& copy) const {
    const Extents in(x_);
    const int64_t across = in.width / sizes_.patch;
    const size_t element = size_of(x_.dtype);
    const size_t bytes = sizes_.patch * in.channels * element;
    parallel_for(sizes_.rows, [&](int64_t row) {
      const int64_t top = row % sizes_.image_rows / across * sizes_.patch;
      for (int64_t line = 0; line < sizes_.patch; ++line) {
        copy(in.index(row / sizes_.image_rows, top + line, row % across * sizes_.patch) * element,
             (row * sizes_.patch + line) * bytes, bytes);
      }
    });
  }

  /// Writes a row of the products' gradient. `sums` are those of the bias and then of the scale.
  template <int N>
  void pass_row_back(const Arguments& args, int64_t row, const Activations& dproducts,
                     float* sums) const {
    const Activations dy(args.inputs[Slot::dy], x_.dtype);
    const Activations products(args.inputs[Slot::products], x_.dtype);
    const auto* scale = args.in<float>(Slot::scale);
    const auto* kept = args.in<float>(Slot::kept);
    for (int64_t first = 0; first < sizes_.columns; first += kRun) {
      const int64_t count = std::min(kRun, sizes_.columns - first);
      const int64_t at = row * sizes_.products + first;
      const auto finish = [&](const Run& gradient, int64_t offset) {
        vector_for(count, [&, to = sums + first + offset](int64_t i) { to[i] += gradient[i]; });
        for (int64_t i = 0; changes_dy_ && i < count; i += N)
          dproducts.write<N>(at + offset + i, load<N>(&gradient[i]), count - i);
      };

      Run gradient;
      Run values;
      Run slopes;
      Run partners;
      dy.copy<N>(row * sizes_.columns + first, count, gradient.data());
      if (kept != nullptr)
        vector_for(count, [&, factor = kept[row / sizes_.image_rows]](int64_t i) {
          gradient[i] *= factor;
        });
      if (products) {
        products.copy<N>(at, count, values.data());
        activate(values, slopes, count);
      }
      if (linear_.gated) products.copy<N>(at + sizes_.columns, count, partners.data());
      if (args.outputs[Slot::dscale] != nullptr) {
        float* const to = sums + sizes_.products + first;
        if (!linear_.gated) partners.fill(1);
        vector_for(count, [&](int64_t i) { to[i] += gradient[i] * values[i] * partners[i]; });
      }
      if (scale != nullptr) vector_for(count, [&](int64_t i) { gradient[i] *= scale[first + i]; });
      if (linear_.gated) {
        vector_for(count, [&](int64_t i) {
          values[i] *= gradient[i];
          gradient[i] *= partners[i];
        });
        finish(values, sizes_.columns);
      }
      if (products) vector_for(count, [&](int64_t i) { gradient[i] *= slopes[i]; });
      finish(gradient, 0);
    }
  }

  /// Replaces products by their activations, and gives the slopes there.
  void activate(Run& values, Run& slopes, int64_t count) const {
    with_constant<op::Linear::silu>(linear_.activation, [&](auto activation) {
      vector_for(count, [&](int64_t i) {
        const float product = values[i];
        slopes[i] = arithmetic::slope_of(activation, product);
        values[i] = arithmetic::activate(activation, product);
      });
    });
  }

  op::Linear linear_;
  TensorType x_;
  op::LinearSizes sizes_;
  ChunkSums sums_;
  bool changes_dy_;  // if not, dy itself is the gradient of the products
  Kernel to_x_;
  Kernel to_weight_;
  size_t patches_at_;
  size_t rest_at_;
};

}  // namespace

Kernel prepare(const op::LinearGrad& op, const Operation& operation) {
  return as_kernel(LinearGradientPass(op, operation));
}

}  // namespace passl::cpu
