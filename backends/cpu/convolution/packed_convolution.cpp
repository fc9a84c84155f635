// Computes a convolution or one of its gradients as one matrix product.

#include "backends/cpu/convolution/convolution.h"
#include "backends/cpu/product/product.h"

namespace passl::cpu {

bool suits_packing(const Convolution& problem) {
  if (is_unsafe_in_onednn(problem)) return true;
  if (problem.x.dtype == DType::bf16 && isa() == Isa::amx) return false;
  const Extents filters(problem.weight);
  const bool is_pointwise =
      filters.pixels() == 1 && problem.conv.stride == 1 && problem.conv.padding == 0;
  if (problem.direction == Direction::input_gradient && !is_pointwise) return false;
  // With fewer channels, as in a stem, gathering the windows costs more than the product gains.
  return std::min(filters.count, filters.channels) >= 32;
}

Kernel packed_convolution(const Convolution& problem) {
  const Windows x(problem.x, Extents(problem.weight), problem.conv);
  const Windows dy = Windows::of_rows(problem.y);
  if (problem.direction == Direction::weight_gradient) return weight_gradient_product(x, dy);

  const bool is_forward = problem.direction == Direction::forward;
  const ProductOrder order{.columns = is_forward ? dy.columns() : x.columns()};
  using enum WeightProduct::Layout;
  const WeightProduct product(is_forward ? x : dy, order,
                              is_forward ? products_first : depth_first);
  return {[=, dtype = x.dtype(), norm = problem.norm](const Arguments& args) {
            const Epilogue epilogue{.order = order,
                                    .y = {args.outputs[0], dtype},
                                    .norm = norm ? FoldedNorm(args, norm->relu) : FoldedNorm()};
            product(args.inputs[0], args.in<float>(1), epilogue, args.workspace);
          },
          product.workspace_bytes()};
}

}  // namespace passl::cpu
