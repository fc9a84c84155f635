// The CUDA kernels of op::LinearGrad. One pass takes dy back to the products, and sums the
// gradients of the bias and the scale. The other two gradients are those of a 1x1 convolution,
// which cuDNN runs. Patches are cut out first, since cuDNN would not use tensor cores for their
// weight gradient.

#include "backends/arithmetic/activation.h"
#include "backends/cuda/cudnn/convolution.h"
#include "backends/cuda/kernels/chunk_totals.cuh"
#include "backends/cuda/kernels/tiling.cuh"
#include "core/graph/extents.h"
#include "core/operations/linear.h"

namespace passl::cuda {
namespace {

/// All but `dy` and the two arrays of partial sums may be null.
template <class P>
struct LinearGradientOperands {
  const P* dy;
  const P* products;
  const typename P::Floats* scale;
  const float* kept;
  P* dproducts;
  float* dbias;   // [chunks, products]
  float* dscale;  // [chunks, columns]
};

template <class P>
__global__ void __launch_bounds__(kThreads, 2)
    linear_gradient_kernel(Tiling tiling, op::Linear layer, LinearGradientOperands<P> at) {
  using Floats = typename P::Floats;
  const Tile<P> tile(tiling, Order::forwards);
  const bool is_scaled = at.scale != nullptr && tile.is_active();
  const Floats scale =
      is_scaled ? at.scale[tile.pack] : Floats::from([](int /*i*/) { return 1.0F; });
  Floats dbias{};
  Floats partner_dbias{};
  Floats dscale{};
  tile.template walk<2>(
      [&](int64_t index) { return at.dy[index]; },
      [&](int64_t index, const P& dy) {
        const int64_t place = layer.gated ? 2 * index - tile.pack : index;
        const float kept = at.kept != nullptr ? at.kept[index / (tiling.packs * tiling.pixels)] : 1;
        const P product = at.products != nullptr ? at.products[place] : P{};
        const P partner = layer.gated ? at.products[place + tiling.packs] : P{};
        P gradient;
        P partner_gradient;
        for_each_lane<P>([&](int i) {
          const float incoming = dy[i] * kept;
          const float factor = layer.gated ? partner[i] : 1;
          const float through_value = incoming * arithmetic::activate(layer.activation, product[i]);
          const float own =
              incoming * scale[i] * factor * arithmetic::slope_of(layer.activation, product[i]);
          dscale.elements[i] += through_value * factor;
          dbias.elements[i] += own;
          partner_dbias.elements[i] += through_value * scale[i];
          gradient.elements[i] = narrow<typename P::Element>(own);
          partner_gradient.elements[i] = narrow<typename P::Element>(through_value * scale[i]);
        });
        if (at.dproducts != nullptr) at.dproducts[place] = gradient;
        if (layer.gated) at.dproducts[place + tiling.packs] = partner_gradient;
      });

  float* const biases = at.dbias + tile.chunk * tiling.channels * (layer.gated ? 2 : 1);
  tile.write_sums(dbias, biases);
  if (layer.gated) tile.write_sums(partner_dbias, biases + tiling.channels);
  tile.write_sums(dscale, at.dscale + tile.chunk * tiling.channels);
}

/// Puts the rows of `patches` back into images, whose channels are counted in packs. Pixels beyond
/// the last whole patch get zeros.
template <class P>
__global__ void __launch_bounds__(kThreads)
    join_patches_kernel(int64_t packs, Extents images, int64_t patch, const P* patches, P* y) {
  const int64_t down = images.height / patch;
  const int64_t across = images.width / patch;
  const int64_t line_packs = patch * images.channels;
  const int64_t row_packs = images.width * images.channels;
  for_each_item(packs, [&](int64_t index) {
    const int64_t place = index % row_packs;
    const int64_t row = index / row_packs % images.height;
    const int64_t number =
        (index / row_packs / images.height * down + row / patch) * across + place / line_packs;
    const bool is_inside = row < down * patch && place < across * line_packs;
    y[index] =
        is_inside ? patches[(number * patch + row % patch) * line_packs + place % line_packs] : P{};
  });
}

Converter patch_joiner(const TensorType& x, int64_t patch, const Device& device) {
  return for_pack(x.dtype, x.columns(), [&]<class P>(P) -> Converter {
    Extents images(x);
    images.channels /= P::kSize;
    return [=, packs = x.elements() / P::kSize](const std::byte* from, std::byte* to) {
      launch(join_patches_kernel<P>, device, grid_for(packs, device), packs, images, patch,
             reinterpret_cast<const P*>(from), reinterpret_cast<P*>(to));
    };
  });
}

/// Makes the kernel that writes dbias and dscale. It takes the place for the products' gradient as
/// its output dx, which may be null.
Kernel pass_back_to_products(const op::Linear& layer, const TensorType& dy, const Device& device) {
  using Slot = op::LinearGrad;
  return for_pack(dy.dtype, dy.columns(), [&]<class P>(P) -> Kernel {
    const Tiling tiling(dy, 1, P::kSize, device);
    const ChunkTotals dbias(0, tiling.chunks, tiling.channels * (layer.gated ? 2 : 1), device);
    const ChunkTotals dscale(dbias.end(), tiling.chunks, tiling.channels, device);
    return {[=](const Arguments& args) {
              launch(linear_gradient_kernel<P>, device, {tiling.blocks(), Tile<P>::kSharedFloats},
                     tiling, layer,
                     {.dy = args.in<P>(Slot::dy),
                      .products = args.in<P>(Slot::products),
                      .scale = args.in<typename P::Floats>(Slot::scale),
                      .kept = args.in<float>(Slot::kept),
                      .dproducts = args.out<P>(Slot::dx),
                      .dbias = dbias.partials(args),
                      .dscale = dscale.partials(args)});
              dbias.add_up(args, Slot::dbias);
              dscale.add_up(args, Slot::dscale);
            },
            dscale.end()};
  });
}

}  // namespace

Kernel prepare(const op::LinearGrad& op, const Operation& operation, const Device& device,
               ConvPlanner& planner) {
  using Slot = op::LinearGrad;
  const op::LinearSizes sizes(operation);
  const TensorType& x = operation.inputs[Slot::x];
  const op::LinearGradProducts products(operation);
  const bool wants_x = operation.outputs[Slot::dx].present();
  const Kernel to_products = pass_back_to_products(op.linear, operation.inputs[Slot::dy], device);
  const Kernel to_x =
      wants_x ? prepare(op::ConvInputGrad{}, products.to_x, device, planner) : Kernel{};
  const Kernel to_weight = operation.outputs[Slot::dweight].present()
                               ? prepare(op::ConvWeightGrad{}, products.to_weight, device, planner)
                               : Kernel{};
  const PatchCutter cut =
      sizes.patch > 1 ? patch_cutter(x, sizes.patch, sizes.depth, device) : PatchCutter();
  const Converter join = cut && wants_x ? patch_joiner(x, sizes.patch, device) : Converter();

  const size_t patches_at = products.gradient_bytes;
  const size_t rest_at = patches_at + products.patch_bytes;
  return {[=](const Arguments& args) {
            std::byte* const own = patches_at > 0 ? args.workspace : nullptr;
            std::byte* const dproducts = own != nullptr ? own : args.inputs[Slot::dy];
            std::byte* const patches = args.workspace + patches_at;
            std::byte* const rest = args.workspace + rest_at;
            to_products.launch({args.inputs,
                                std::array<std::byte*, 4>{own, nullptr, args.outputs[Slot::dbias],
                                                          args.outputs[Slot::dscale]},
                                rest});
            if (to_weight.launch) {
              if (cut) cut(args.inputs[Slot::x], 0, sizes.rows, patches);
              to_weight.launch({std::array{cut ? patches : args.inputs[Slot::x], dproducts},
                                args.outputs.subspan(Slot::dweight, 1), rest});
            }
            if (to_x.launch)
              to_x.launch({std::array{dproducts, args.inputs[Slot::weight]},
                           std::array{join ? patches : args.outputs[Slot::dx]}, rest});
            if (join) join(patches, args.outputs[Slot::dx]);
          },
          rest_at + std::max({to_products.workspace_bytes, to_x.workspace_bytes,
                              to_weight.workspace_bytes})};
}

}  // namespace passl::cuda
