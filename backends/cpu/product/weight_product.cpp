#include "backends/cpu/product/product.h"

namespace passl::cpu {
namespace {

/// A task's slab of x and the slabs of two strips fit in the L2 cache together.
constexpr int64_t kMostWords = 384;
constexpr int64_t kRowStride = kMostWords + kPanel;
/// A slab's terms are a multiple of this: whole vectors, and whole periods of the inner product.
constexpr int64_t kSlabGrain = 3 * kPanel;

}  // namespace

WeightProduct::WeightProduct(const Windows& x, ProductOrder order, Layout layout)
    : x_(x),
      order_(order),
      layout_(layout),
      arithmetic_(arithmetic_for(x.dtype(), {x.columns(), order.size()})),
      slabs_(ceil_div(words_for(arithmetic_, x.columns()), kMostWords)),
      slab_terms_(std::min(x.columns(), round_up(ceil_div(x.columns(), slabs_), kSlabGrain))),
      tasks_(x.rows(), slabs_, order.strips()),
      workers_(tasks_.down * tasks_.across,
               tasks_.tiles * kBlockRows * kRowStride +
                   (slabs_ > 1 ? tasks_.tiles * tasks_.strips : 1) * kTileFloats) {}

size_t WeightProduct::workspace_bytes() const {
  const int64_t panel = panel_stride_for(words_for(arithmetic_, slab_terms_));
  return workers_.bytes() + slabs_ * order_.size() / kPanel * panel * sizeof(float);
}

int64_t WeightProduct::terms_in(int64_t slab) const {
  return std::min(slab_terms_, x_.columns() - slab * slab_terms_);
}

Panels WeightProduct::strip_of(float* packed, int64_t slab, int64_t strip) const {
  const int64_t panel = panel_stride_for(words_for(arithmetic_, slab_terms_));
  return {packed + (slab * order_.size() + strip * kColumnsPerTask) / kPanel * panel, panel};
}

template <Arithmetic A, int N>
void WeightProduct::pack_strip(const float* weight, int64_t slab, int64_t strip,
                               float* packed) const {
  const Panels to = strip_of(packed, slab, strip);
  const int64_t width = order_.width_of(strip);
  const int64_t first = slab * slab_terms_;
  const int64_t terms = terms_in(slab);
  const auto read = [rounds = x_.dtype() == DType::bf16](const float* from, int64_t count) {
    const Vector<N> values = load_first<N>(from, count);
    return rounds ? rounded<BFloat16>(values) : values;
  };
  if (layout_ == Layout::depth_first) {
    const int64_t columns = order_.columns;
    for (int64_t k = 0; k < terms; k += 2) {
      for (int64_t i = 0, column = strip * kColumnsPerTask; i < width; i += N, column += N) {
        const float* const from = weight + (first + k) * columns + column;
        put_terms<A>(to.at(0, i), k, read(from, columns - column),
                     k + 1 < terms ? read(from + columns, columns - column) : Vector<N>{});
      }
    }
  } else {
    for (int64_t i = 0, place = strip * kColumnsPerTask; i < width; i += N, place += N) {
      const int64_t present = order_.columns - order_.column_at(place);
      const int64_t depth = x_.columns();
      const float* const from = weight + order_.product_at(place) * depth + first;
      for (int64_t k = 0; k < terms; k += N) {
        std::array<Vector<N>, N> square;
        transpose_square<N>(
            [&](int j) {
              return j < present ? read(from + j * depth + k, terms - k) : Vector<N>{};
            },
            [&](int j, const Vector<N>& term) { square[j] = term; });
        for (int64_t j = 0; j < std::min<int64_t>(N, terms - k); j += 2)
          put_terms<A>(to.at(0, i), k + j, square[j], square[j + 1]);
      }
    }
  }
  for (int64_t i = 0; i < width; i += kPanel) finish_panel<A>(to.at(0, i), terms);
}

template <Arithmetic A, int N>
void WeightProduct::run_task(int64_t task, std::byte* x, float* packed, const Epilogue& epilogue,
                             float* scratch) const {
  const int64_t task_rows = tasks_.tiles * kBlockRows;
  const int64_t first_row = task % tasks_.down * task_rows;
  const int64_t rows = std::min(task_rows, x_.rows() - first_row);
  const auto tiles = ceil_div<int64_t>(rows, kBlockRows);
  const int64_t first_strip = task / tasks_.down * tasks_.strips;
  const int64_t strips = std::min(tasks_.strips, order_.strips() - first_strip);
  const bool is_simple = epilogue.suits_registers();
  const bool streams = N == kPanel && epilogue.suits_streaming(x_.rows());
  alignas(kAlignment) std::array<std::byte, kRowStride * sizeof(float)> line;
  std::fill(scratch + rows * kRowStride, scratch + tiles * kBlockRows * kRowStride, 0.0F);

  for (int64_t slab = 0; slab < slabs_; ++slab) {
    const int64_t terms = terms_in(slab);
    const int64_t words = words_for(A, terms);
    for (int64_t r = 0; r < rows; ++r) {
      x_.read<N>(x, first_row + r, slab * slab_terms_, terms, line.data())
          .with_type([&](const auto* from) {
            pack_row<A, N>(from, terms, words, scratch + r * kRowStride);
          });
    }
    // The next task is usually the one below.
    const bool is_last = slab + 1 == slabs_;
    const int64_t next_slab = is_last ? 0 : slab + 1;
    const int64_t pauses = kColumnsPerTask / (2 * N) * ceil_div(words, kStretch);  // of a tile
    Prefetch next_x(x_.memory_of(x, first_row + (is_last ? task_rows : 0), task_rows,
                                 next_slab * slab_terms_, slab_terms_),
                    pauses * tiles * strips);
    const auto rows_each_pause = ceil_div<int64_t>(kBlockRows, pauses);

    for (int64_t s = 0; s < strips; ++s) {
      const int64_t strip = first_strip + s;
      const int64_t width = order_.width_of(strip);
      const Panels b = strip_of(packed, slab, strip);
      const Panels next = s + 1 < strips ? strip_of(packed, slab, strip + 1)
                                         : strip_of(packed, next_slab, first_strip);
      const auto strip_bytes = static_cast<int64_t>(b.panel_stride * sizeof(float)) * 4;
      Prefetch next_b({reinterpret_cast<const std::byte*>(next.data), 1, strip_bytes},
                      pauses * tiles);
      for (int64_t t = 0; t < tiles; ++t) {
        const int64_t row = first_row + t * kBlockRows;
        const int64_t kept = slabs_ > 1 ? s * tiles + t : 0;
        const Panels sums{scratch + task_rows * kRowStride + kept * kTileFloats, kTilePanel};
        int64_t fetched =
            is_last && (!streams || epilogue.residual || epilogue.norm) ? 0 : kBlockRows;
        const auto pause = [&] {
          next_x.step();
          next_b.step();
          for (int64_t i = 0; i < rows_each_pause && fetched < kBlockRows; ++i)
            epilogue.prefetch(row + fetched++, strip, streams);
        };
        const int64_t height = std::min<int64_t>(kBlockRows, x_.rows() - row);
        const bool is_direct = is_last && is_simple && height == kBlockRows;
        for_each_tile<A, N>(width, [&](auto vectors, int64_t column) {
          Tile<A, N, kBlockRows, vectors, kRowStride, 1>::multiply(
              scratch + t * kBlockRows * kRowStride, b, words, column, pause, [&](auto& tile) {
                if (!is_direct) return put_in_panels<N>(tile, sums, column, slab > 0);
                if (slab > 0) {
                  const auto place = sums.places<N>(0, column);
                  for_each_register<kBlockRows, vectors>(
                      [&](int r, int v) { tile[r][v] += load<N>(place(r, v)); });
                }
                epilogue.finish_registers<A, N>(tile, row, strip * kColumnsPerTask + column,
                                                streams);
              });
        });
        if (is_last && !is_direct) epilogue.finish<N>(sums.data, row, height, strip);
      }
    }
  }
  if (streams) finish_streaming();
}

void WeightProduct::operator()(std::byte* x, const float* weight, const Epilogue& epilogue,
                               std::byte* workspace) const {
  auto* const packed = reinterpret_cast<float*>(workspace + workers_.bytes());
  parallel_for_lanes(order_.strips() * slabs_, [&]<int N>(Lanes<N>, int64_t i) {
    with_arithmetic<N>(arithmetic_, [&](auto arithmetic) {
      pack_strip<arithmetic, N>(weight, i % slabs_, i / slabs_, packed);
    });
  });
  workers_.run(workspace, [&]<int N>(Lanes<N>, int64_t task, float* scratch) {
    with_arithmetic<N>(arithmetic_, [&](auto arithmetic) {
      run_task<arithmetic, N>(task, x, packed, epilogue, scratch);
    });
  });
}

}  // namespace passl::cpu
