// The CPU kernel of op::Linear. It lays the weight out as panels, multiplies one tile of the result
// at a time, and finishes each tile while that is still in the L1 cache. The order of its sums
// depends only on the weight's shape, so neither the batch nor the number of threads changes a bit.
// On a processor with bf16 instructions, oneDNN does the bf16 products instead.

#include "core/operations/linear.h"

#include <algorithm>
#include <array>

#include "backends/arithmetic/activation.h"
#include "backends/cpu/convolution/convolution.h"
#include "backends/cpu/convolution/panels.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/layers/staging.h"

namespace passl::cpu {
namespace {

/// A tile is kBlockRows rows of a strip of kColumnsPerTask products. Its panels are adjacent.
constexpr int64_t kTilePanel = kBlockRows * kPanel;
constexpr int64_t kTileFloats = kBlockRows * kColumnsPerTask;

/// The products in the order that tiles hold them: padded to whole panels and, in a gated layer,
/// with each panel of gates followed by the panel that it multiplies.
struct ProductOrder {
  int64_t columns;  // of y
  int64_t factors;  // the products for each of those: 2 if gated, and otherwise 1

  int64_t size() const { return round_up(columns, kPanel) * factors; }
  int64_t strips() const { return ceil_div(size(), kColumnsPerTask); }
  int64_t width_of(int64_t strip) const {
    return std::min(kColumnsPerTask, size() - strip * kColumnsPerTask);
  }
  /// These two return the column of y, and the row of the weight, that belong to a place.
  int64_t column_at(int64_t place) const {
    return (place / kPanel >> (factors - 1)) * kPanel + place % kPanel;
  }
  int64_t product_at(int64_t place) const {
    return column_at(place) + (place / kPanel & (factors - 1)) * columns;
  }
};

/// Turns tiles of products into elements of y.
class Epilogue {
 public:
  Epilogue(const op::Linear& op, ProductOrder order, int64_t image_rows, DType dtype,
           const Arguments& args)
      : activation_(op.activation),
        order_(order),
        image_rows_(image_rows),
        kept_(args.in<float>(op::Linear::kept)),
        bias_(args.in<float>(op::Linear::bias)),
        scale_(args.in<float>(op::Linear::scale)),
        residual_(args.inputs[op::Linear::residual], dtype),
        y_(args.outputs[op::Linear::y], dtype),
        products_(args.outputs[op::Linear::products], dtype) {}

  /// Prefetches the memory that `finish` will need for one row.
  void prefetch(int64_t row, int64_t strip) const {
    const int64_t at = row * order_.columns + order_.column_at(strip * kColumnsPerTask);
    for (int64_t i = 0; i < kColumnsPerTask; i += kPanel) {
      y_.prefetch(at + i);
      if (residual_) residual_.prefetch(at + i);
      if (products_)
        products_.prefetch(row * order_.columns * order_.factors +
                           order_.product_at(strip * kColumnsPerTask + i));
    }
  }

  /// Writes `rows` rows of y from `row` on. It overwrites the tile.
  template <int N>
  void finish(float* tile, int64_t row, int64_t rows, int64_t strip) const {
    for (int64_t first = 0; first < order_.width_of(strip); first += order_.factors * kPanel) {
      float* const panel = tile + first * kBlockRows;
      const int64_t place = strip * kColumnsPerTask + first;
      for (int64_t i = 0; i < order_.factors; ++i) {
        if (bias_ != nullptr) add_bias<N>(panel + i * kTilePanel, place + i * kPanel);
        if (products_) keep_products<N>(panel + i * kTilePanel, row, rows, place + i * kPanel);
      }
      activate(panel);
      if (order_.factors == 2)
        vector_for(kTilePanel, [panel](int64_t i) { panel[i] *= panel[kTilePanel + i]; });
      write<N>(panel, row, rows, order_.column_at(place));
    }
  }

 private:
  template <int N>
  void add_bias(float* panel, int64_t place) const {
    for (int64_t lane = 0; lane < kPanel; lane += N) {
      const Vector<N> bias = load_first<N>(bias_ + order_.product_at(place + lane),
                                           order_.columns - order_.column_at(place + lane));
      for (int64_t i = lane; i < kTilePanel; i += kPanel)
        store(panel + i, load<N>(panel + i) + bias);
    }
  }

  template <int N>
  void keep_products(const float* panel, int64_t row, int64_t rows, int64_t place) const {
    for (int64_t r = 0; r < rows; ++r) {
      const int64_t at = (row + r) * order_.columns * order_.factors + order_.product_at(place);
      for (int64_t lane = 0; lane < kPanel; lane += N)
        products_.write<N>(at + lane, load<N>(panel + r * kPanel + lane),
                           order_.columns - order_.column_at(place) - lane);
    }
  }

  void activate(float* panel) const {
    if (activation_ == op::Linear::identity) return;
    with_constant<op::Linear::silu>(activation_, [panel](auto activation) {
      vector_for(kTilePanel,
                 [=](int64_t i) { panel[i] = arithmetic::activate(activation, panel[i]); });
    });
  }

  template <int N>
  void write(const float* panel, int64_t row, int64_t rows, int64_t column) const {
    for (int64_t lane = 0; lane < kPanel; lane += N) {
      const int64_t count = order_.columns - column - lane;
      const Vector<N> scale =
          scale_ != nullptr ? load_first<N>(scale_ + column + lane, count) : Vector<N>{} + 1;
      for (int64_t r = 0; r < rows; ++r) {
        const int64_t at = (row + r) * order_.columns + column + lane;
        const Vector<N> residual = residual_ ? residual_.read<N>(at, count) : Vector<N>{};
        const Vector<N> factor = kept_ != nullptr ? scale * kept_[(row + r) / image_rows_] : scale;
        y_.write<N>(at, load<N>(panel + r * kPanel + lane) * factor + residual, count);
      }
    }
  }

  op::Linear::Activation activation_;
  ProductOrder order_;
  int64_t image_rows_;
  const float* kept_;
  const float* bias_;
  const float* scale_;
  Activations residual_;
  Activations y_;
  Activations products_;
};

/// Says where the patch lies that one row of y depends on: in `patch` lines of equal length. It is
/// not used if x is a matrix already.
struct PatchLines {
  PatchLines(const op::LinearSizes& sizes, const Operation& operation)
      : patch(sizes.patch),
        length(sizes.depth / patch),
        in(patch > 1 ? operation.inputs[op::Linear::x]
                     : TensorType{DType::f32, {sizes.rows, length}}) {}

  /// Copies elements [first, first + count) of a row. It may write N more.
  template <int N>
  void copy(const Activations& x, int64_t row, int64_t first, int64_t count, float* to) const {
    const int64_t across = in.width / patch;
    const int64_t down = in.height / patch;
    const int64_t corner =
        in.index(row / across / down, row / across % down * patch, row % across * patch);
    for (int64_t done = 0; done < count;) {
      const int64_t line = (first + done) / length;
      const int64_t offset = (first + done) % length;
      const int64_t run = std::min(length - offset, count - done);
      x.copy<N>(corner + line * in.width * in.channels + offset, run, to + done);
      done += run;
    }
  }

  int64_t patch;
  int64_t length;
  Extents in;
};

/// Divides a product into tasks, each of some rows and some strips, and its depth into slabs. A
/// task's slab of x and the slabs of two strips fit in the L2 cache together.
struct LinearTasks {
  static constexpr int64_t kMostDepth = 384;
  static constexpr int64_t kMostTiles = 24;
  /// With several slabs, a task keeps the sums of all its tiles, so it takes only this many strips.
  static constexpr int64_t kMostKeptStrips = 8;

  LinearTasks(int64_t rows, int64_t depth, int64_t all_strips)
      : slabs(ceil_div(depth, kMostDepth)), slab_depth(round_up(ceil_div(depth, slabs), kPanel)) {
    const int64_t threads = cpu_thread_count();
    const auto all_tiles = ceil_div<int64_t>(rows, kBlockRows);
    tiles = ceil_div(all_tiles, ceil_div(all_tiles, kMostTiles));
    down = ceil_div(all_tiles, tiles);
    const int64_t for_threads = threads > 1 ? ceil_div(6 * threads, down) : 1;
    const int64_t for_cache = slabs > 1 ? ceil_div(all_strips, kMostKeptStrips) : 1;
    strips = ceil_div(all_strips, std::max(for_threads, for_cache));
    across = ceil_div(all_strips, strips);
  }

  int64_t slab_floats() const { return tiles * kBlockRows * slab_depth; }
  int64_t sum_floats() const { return (slabs > 1 ? tiles * strips : 1) * kTileFloats; }

  int64_t slabs;
  int64_t slab_depth;
  int64_t tiles;   // down one task
  int64_t strips;  // across one task
  int64_t down;    // the number of tasks in each direction
  int64_t across;
};

/// Multiplies in fp32, with our own panels.
class PackedLinear {
 public:
  PackedLinear(const op::Linear& op, const Operation& operation)
      : op_(op),
        dtype_(Activations::type_of(operation.outputs[0])),
        sizes_(operation),
        order_{.columns = sizes_.columns, .factors = op.gated ? 2 : 1},
        lines_(sizes_, operation),
        depth_(round_up(sizes_.depth, kPanel)),
        tasks_(sizes_.rows, depth_, order_.strips()),
        workers_(tasks_.down * tasks_.across, tasks_.slab_floats() + tasks_.sum_floats()) {}

  size_t workspace_bytes() const {
    return workers_.bytes() + order_.size() / kPanel * panel_stride() * sizeof(float);
  }

  void operator()(const Arguments& args) const {
    const Panels weight{args.scratch<float>(workers_.bytes()), panel_stride()};
    parallel_for_lanes(order_.size() / kPanel, [&](auto lanes, int64_t panel) {
      pack_weight<lanes>(args.in<float>(op::Linear::weight), panel, weight);
    });
    const Activations x(args.inputs[op::Linear::x], dtype_);
    const Epilogue epilogue(op_, order_, sizes_.image_rows, dtype_, args);
    workers_.run(args.workspace, [&](auto lanes, int64_t task, float* scratch) {
      run_task<lanes>(task, x, weight, epilogue, scratch);
    });
  }

 private:
  /// The extra row keeps the panels of a strip out of each other's cache sets.
  int64_t panel_stride() const { return (depth_ + 1) * kPanel; }

  template <int N>
  void pack_weight(const float* weight, int64_t panel, const Panels& packed) const {
    for (int64_t place = panel * kPanel; place < (panel + 1) * kPanel; place += N) {
      const int64_t present = sizes_.columns - order_.column_at(place);
      const int64_t product = order_.product_at(place);
      for (int64_t k = 0; k < depth_; k += N) {
        transpose_square<N>(
            [&](int i) {
              if (i >= present) return Vector<N>{};
              const Vector<N> row =
                  load_first<N>(weight + (product + i) * sizes_.depth + k, sizes_.depth - k);
              return dtype_ == DType::bf16 ? rounded<BFloat16>(row) : row;
            },
            [&](int j, const Vector<N>& column) { store(packed.at(k + j, place), column); });
      }
    }
  }

  /// Copies columns [first, first + depth) of some rows of x, one tile's rows after another's.
  template <int N>
  void pack_slab(const Activations& x, int64_t first_row, int64_t tiles, int64_t first,
                 int64_t depth, float* slab) const {
    alignas(kAlignment) std::array<float, LinearTasks::kMostDepth + kPanel> line;
    for (int64_t r = 0; r < tiles * kBlockRows; ++r) {
      const int64_t row = first_row + r;
      const int64_t count = row < sizes_.rows ? std::min(depth, sizes_.depth - first) : 0;
      const Panels tile{slab + r / kBlockRows * kBlockRows * depth, kTilePanel};
      float* const start = tile.at(r % kBlockRows, 0);
      if (sizes_.patch > 1) {
        lines_.copy<N>(x, row, first, count, line.data());
        std::fill(line.begin() + count, line.begin() + depth, 0.0F);
      }
      const int64_t at = row * sizes_.depth + first;
      for (int64_t k = 0; k < depth; k += kPanel) {
        if (sizes_.patch == 1) x.prefetch(at + 2 * sizes_.depth + k);
        for (int64_t lane = 0; lane < kPanel; lane += N) {
          store(start + k * kBlockRows + lane, sizes_.patch > 1
                                                   ? load<N>(&line[k + lane])
                                                   : x.read<N>(at + k + lane, count - k - lane));
        }
      }
    }
  }

  template <int N>
  void run_task(int64_t task, const Activations& x, const Panels& weight, const Epilogue& epilogue,
                float* scratch) const {
    const int64_t first_row = task / tasks_.across * tasks_.tiles * kBlockRows;
    const int64_t tiles =
        std::min(tasks_.tiles, ceil_div<int64_t>(sizes_.rows - first_row, kBlockRows));
    const int64_t first_strip = task % tasks_.across * tasks_.strips;
    const int64_t strips = std::min(tasks_.strips, order_.strips() - first_strip);
    for (int64_t first = 0; first < depth_; first += tasks_.slab_depth) {
      const int64_t depth = std::min(tasks_.slab_depth, depth_ - first);
      const bool is_last = first + depth == depth_;
      pack_slab<N>(x, first_row, tiles, first, depth, scratch);
      for (int64_t s = 0; s < strips; ++s) {
        const int64_t strip = first_strip + s;
        const Panels b{weight.at(first, strip * kColumnsPerTask), weight.panel_stride};
        const float* const next =
            s + 1 < strips ? b.at(0, kColumnsPerTask)
                           : weight.at(is_last ? 0 : first + depth, first_strip * kColumnsPerTask);
        for (int64_t t = 0; t < tiles; ++t) {
          const int64_t row = first_row + t * kBlockRows;
          const int64_t kept = tasks_.slabs > 1 ? s * tiles + t : 0;
          const Panels sums{scratch + tasks_.slab_floats() + kept * kTileFloats, kTilePanel};
          const float* const a = scratch + t * kBlockRows * depth;
          across<N>({0, order_.width_of(strip)}, [&](auto vectors, int64_t column) {
            Block<float, N, kBlockRows, vectors> block;
            for (int64_t step = 0; step < depth / kPanel; ++step) {
              // Between them, a strip's tiles fetch the next strip, a few lines at a time.
              if (column == 0 && t < kPanel) {
                for (int64_t i = 0; i < kColumnsPerTask / kPanel; ++i)
                  __builtin_prefetch(next + i * b.panel_stride + t * depth + step * kPanel, 0, 2);
              }
              if (column == 0 && is_last && step < kBlockRows) epilogue.prefetch(row + step, strip);
              block.add(a + step * kTilePanel, kPanel, 1, b, step * kPanel, column, kPanel);
            }
            block.write(sums, 0, column, first > 0);
          });
          if (is_last)
            epilogue.finish<N>(sums.data, row, std::min<int64_t>(kBlockRows, sizes_.rows - row),
                               strip);
        }
      }
    }
  }

  op::Linear op_;
  DType dtype_;
  op::LinearSizes sizes_;
  ProductOrder order_;
  PatchLines lines_;
  int64_t depth_;  // padded to whole panels
  LinearTasks tasks_;
  Workers workers_;
};

/// Leaves the product to oneDNN, which has the processor's bf16 instructions, and then finishes it.
Kernel linear_through_onednn(const op::Linear& op, const Operation& operation) {
  const op::LinearSizes sizes(operation);
  const TensorType products = sizes.as_images(DType::bf16, sizes.products);
  const TensorType x = sizes.as_images(DType::bf16, sizes.depth);
  const TensorType weight{DType::f32, {sizes.products, 1, 1, sizes.depth}};
  const Kernel multiply = onednn_convolution(
      {.direction = Direction::forward, .conv = {}, .x = x, .weight = weight, .y = products});
  const size_t product_bytes = aligned(products.bytes());
  const ProductOrder order{.columns = sizes.columns, .factors = op.gated ? 2 : 1};
  return {[=](const Arguments& args) {
            multiply.launch({args.inputs.first(2), std::span(&args.workspace, 1),
                             args.workspace + product_bytes});
            const Epilogue epilogue(op, order, sizes.image_rows, DType::bf16, args);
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
  const bool is_native_bf16 =
      operation.outputs[0].dtype == DType::bf16 && isa() >= Isa::avx512_bf16;
  if (is_native_bf16 && op::LinearSizes(operation).patch == 1)
    return linear_through_onednn(op, operation);
  return as_kernel(PackedLinear(op, operation));
}

}  // namespace passl::cpu
