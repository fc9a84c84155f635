// The CPU kernel of op::Linear.

#include "core/operations/linear.h"

#include <algorithm>
#include <array>

#include "backends/cpu/convolution/convolution.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/product/product.h"

namespace passl::cpu {
namespace {

ProductOrder order_of(const op::Linear& op, const op::LinearSizes& sizes) {
  return {.columns = sizes.columns, .factors = op.gated ? 2 : 1};
}

Epilogue epilogue_of(const op::Linear& op, const op::LinearSizes& sizes, DType dtype,
                     const Arguments& args) {
  return {.order = order_of(op, sizes),
          .y = {args.outputs[op::Linear::y], dtype},
          .products = {args.outputs[op::Linear::products], dtype},
          .bias = args.in<float>(op::Linear::bias),
          .activation = op.activation,
          .scale = args.in<float>(op::Linear::scale),
          .kept = args.in<float>(op::Linear::kept),
          .image_rows = sizes.image_rows,
          .residual = {args.inputs[op::Linear::residual], dtype}};
}

/// Leaves the product to oneDNN, which has AMX's instructions, and then finishes it.
Kernel linear_through_onednn(const op::Linear& op, const Operation& operation) {
  const op::LinearSizes sizes(operation);
  const TensorType products = sizes.as_images(DType::bf16, sizes.products);
  const TensorType x = sizes.as_images(DType::bf16, sizes.depth);
  const TensorType weight{DType::f32, {sizes.products, 1, 1, sizes.depth}};
  const Kernel multiply = onednn_convolution(
      {.direction = Direction::forward, .conv = {}, .x = x, .weight = weight, .y = products});
  const size_t product_bytes = aligned(products.bytes());
  const ProductOrder order = order_of(op, sizes);
  return {[=](const Arguments& args) {
            multiply.launch({args.inputs.first(2), std::span(&args.workspace, 1),
                             args.workspace + product_bytes});
            const Epilogue epilogue = epilogue_of(op, sizes, DType::bf16, args);
            parallel_for_lanes(
                ceil_div<int64_t>(sizes.rows, kBlockRows), [&](auto lanes, int64_t task) {
                  const int64_t row = task * kBlockRows;
                  const int64_t rows = std::min<int64_t>(kBlockRows, sizes.rows - row);
                  alignas(kAlignment) std::array<float, kTileFloats> tile{};
                  for (int64_t strip = 0; strip < order.strips(); ++strip) {
                    for (int64_t i = 0; i < order.width_of(strip); i += lanes) {
                      const int64_t place = strip * kColumnsPerTask + i;
                      const BFloat16* from =
                          args.scratch<BFloat16>() + row * sizes.products + order.product_at(place);
                      for (int64_t r = 0; r < rows; ++r) {
                        store(Panels{tile.data(), kTilePanel}.at(r, i),
                              load_first<lanes>(from + r * sizes.products,
                                                sizes.columns - order.column_at(place)));
                      }
                    }
                    epilogue.finish<lanes>(tile.data(), row, rows, strip);
                  }
                });
          },
          product_bytes + multiply.workspace_bytes};
}

}  // namespace

Kernel prepare(const op::Linear& op, const Operation& operation) {
  const op::LinearSizes sizes(operation);
  const TensorType& x = operation.inputs[op::Linear::x];
  if (x.dtype == DType::bf16 && isa() == Isa::amx && sizes.patch == 1)
    return linear_through_onednn(op, operation);

  const Windows rows = sizes.patch == 1 ? Windows::of_rows(x)
                                        : Windows(x, Extents(operation.inputs[op::Linear::weight]),
                                                  {.stride = sizes.patch});
  const WeightProduct product(rows, order_of(op, sizes), WeightProduct::Layout::products_first);
  return {[=, dtype = x.dtype](const Arguments& args) {
            product(args.inputs[op::Linear::x], args.in<float>(op::Linear::weight),
                    epilogue_of(op, sizes, dtype, args), args.workspace);
          },
          product.workspace_bytes()};
}

}  // namespace passl::cpu
