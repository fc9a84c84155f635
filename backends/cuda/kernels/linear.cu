// The CUDA kernels of op::Linear. cuBLAS writes the fp32 products of a chunk of rows into the
// workspace, and one kernel does everything that follows. The result is therefore rounded only
// once, and a product that is too large for fp16 does no harm if the layer scales it down.

#include "backends/arithmetic/activation.h"
#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/kernels/pack.cuh"
#include "core/graph/extents.h"
#include "core/operations/linear.h"

namespace passl::cuda {
namespace {

/// Describes how images are cut into the rows of a matrix. The channels are counted in packs.
struct PatchGrid {
  Extents images;
  int64_t patch;
  int64_t row_packs;  // including the padding
};

/// Writes one row for each patch from number `first` on, and pads it with zeros.
template <class P>
__global__ void __launch_bounds__(kThreads)
    cut_patches_kernel(int64_t packs, PatchGrid grid, int64_t first, const P* x, P* y) {
  const int64_t down = grid.images.height / grid.patch;
  const int64_t across = grid.images.width / grid.patch;
  const int64_t line_packs = grid.patch * grid.images.channels;
  for_each_item(packs, [&](int64_t index) {
    const int64_t patch = first + index / grid.row_packs;
    const int64_t line = index % grid.row_packs / line_packs;
    const int64_t start =
        grid.images.index(patch / across / down, patch / across % down * grid.patch + line,
                          patch % across * grid.patch);
    y[index] = line < grid.patch ? x[start + index % grid.row_packs % line_packs] : P{};
  });
}

/// The operands of the epilogue, from the first row of a chunk on. All but `products` and `y` may
/// be null.
template <class P>
struct EpilogueOperands {
  const typename P::Floats* products;
  const typename P::Floats* bias;
  const typename P::Floats* scale;
  const P* residual;
  const float* kept;  // from the first image of the batch on
  P* y;
  P* kept_products;
};

template <class P>
__global__ void __launch_bounds__(kThreads)
    linear_epilogue_kernel(int64_t packs, int64_t row_packs, int64_t first_row, int64_t image_rows,
                           op::Linear layer, EpilogueOperands<P> at) {
  using Floats = typename P::Floats;
  for_each_item(packs, [&](int64_t index) {
    const int64_t pack = index % row_packs;
    const int64_t start = (index - pack) * (layer.gated ? 2 : 1);
    const auto biased = [&](int64_t place) {
      const Floats product = at.products[start + place];
      const Floats offset = at.bias != nullptr ? at.bias[place] : Floats{};
      const Floats sum = Floats::from([&](int i) { return product[i] + offset[i]; });
      if (at.kept_products != nullptr)
        at.kept_products[start + place] = P::from([&](int i) { return sum[i]; });
      return sum;
    };
    const float kept =
        at.kept != nullptr ? at.kept[(first_row + index / row_packs) / image_rows] : 1;
    const Floats before = biased(pack);
    Floats value = Floats::from(
        [&](int i) { return arithmetic::activate(layer.activation, before[i]) * kept; });
    const auto multiply_by = [&](Floats factors) {
      for_each_lane<P>([&](int i) { value.elements[i] *= factors[i]; });
    };
    if (layer.gated) multiply_by(biased(row_packs + pack));
    if (at.scale != nullptr) multiply_by(at.scale[pack]);
    const P added = at.residual != nullptr ? at.residual[index] : P{};
    at.y[index] = P::from([&](int i) { return value[i] + added[i]; });
  });
}

/// Makes `rows` rows of the output, from number `first` on, out of their products.
using LinearEpilogue =
    std::function<void(const Arguments& args, const float* products, int64_t first, int64_t rows)>;

LinearEpilogue linear_epilogue(const op::Linear& op, const TensorType& y, const Device& device) {
  using Slot = op::Linear;
  return for_pack(y.dtype, y.columns(), [&]<class P>(P) -> LinearEpilogue {
    using Floats = typename P::Floats;
    return [op, device, row_packs = y.columns() / P::kSize, image_rows = y.rows() / y.shape[0]](
               const Arguments& args, const float* products, int64_t first, int64_t rows) {
      const auto from_first = [&](auto* all, int64_t factor) {
        return all != nullptr ? all + first * row_packs * factor : nullptr;
      };
      const int64_t packs = rows * row_packs;
      launch(linear_epilogue_kernel<P>, device, grid_for(packs, device), packs, row_packs, first,
             image_rows, op,
             {.products = reinterpret_cast<const Floats*>(products),
              .bias = args.in<Floats>(Slot::bias),
              .scale = args.in<Floats>(Slot::scale),
              .residual = from_first(args.in<P>(Slot::residual), 1),
              .kept = args.in<float>(Slot::kept),
              .y = from_first(args.out<P>(Slot::y), 1),
              .kept_products = from_first(args.out<P>(Slot::products), op.gated ? 2 : 1)});
    };
  });
}

}  // namespace

PatchCutter patch_cutter(const TensorType& x, int64_t patch, int64_t padded_depth,
                         const Device& device) {
  return for_pack(x.dtype, x.columns(), [&]<class P>(P) -> PatchCutter {
    PatchGrid grid{.images = Extents(patch > 1 ? x : TensorType{x.dtype, {x.rows(), x.columns()}}),
                   .patch = patch,
                   .row_packs = padded_depth / P::kSize};
    grid.images.channels /= P::kSize;
    return [device, grid](const std::byte* from, int64_t first, int64_t rows, std::byte* to) {
      const int64_t packs = rows * grid.row_packs;
      launch(cut_patches_kernel<P>, device, grid_for(packs, device), packs, grid, first,
             reinterpret_cast<const P*>(from), reinterpret_cast<P*>(to));
    };
  });
}

Kernel prepare(const op::Linear& op, const Operation& operation, const Device& device,
               const Blas& blas) {
  using Slot = op::Linear;
  const op::LinearSizes sizes(operation);
  const TensorType& x = operation.inputs[Slot::x];
  const int64_t depth = padded_for_tensor_cores(sizes.depth, x.dtype);
  const size_t row_bytes = depth * size_of(x.dtype);

  // A factor is copied only if cuBLAS cannot read it as it is.
  const TensorType given{operation.inputs[Slot::weight].dtype, {sizes.products, sizes.depth}};
  const TensorType wanted{x.dtype, {sizes.products, depth}};
  const Converter convert = given == wanted ? Converter() : converter(given, wanted, device);
  const PatchCutter cut = sizes.patch == 1 && depth == sizes.depth
                              ? PatchCutter()
                              : patch_cutter(x, sizes.patch, depth, device);

  const size_t copy_bytes = cut ? row_bytes : 0;
  const size_t product_bytes = sizes.products * sizeof(float);
  const int64_t chunk = chunk_length(sizes.rows, copy_bytes + product_bytes, device);
  const size_t patches_at = convert ? aligned(wanted.bytes()) : 0;
  const size_t products_at = patches_at + aligned(chunk * copy_bytes);
  return {[=, &blas, dtype = x.dtype,
           finish = linear_epilogue(op, operation.outputs[0], device)](const Arguments& args) {
            if (convert) convert(args.inputs[Slot::weight], args.workspace);
            const std::byte* weight = convert ? args.workspace : args.inputs[Slot::weight];
            std::byte* patches = args.workspace + patches_at;
            auto* products = args.scratch<float>(products_at);
            for (int64_t first = 0; first < sizes.rows; first += chunk) {
              const int64_t rows = std::min(chunk, sizes.rows - first);
              if (cut) cut(args.inputs[Slot::x], first, rows, patches);
              blas.multiply({.dtype = dtype,
                             .rows = rows,
                             .columns = sizes.products,
                             .depth = depth,
                             .transpose_b = true},
                            cut ? patches : args.inputs[Slot::x] + first * row_bytes, weight,
                            products);
              finish(args, products, first, rows);
            }
          },
          products_at + chunk * product_bytes};
}

}  // namespace passl::cuda
