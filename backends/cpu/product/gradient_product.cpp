// The gradient of a weight as a matrix product whose depth is the batch. A task sums one block of
// the gradient over one part of the rows, and the parts are added at the end in a fixed order.

#include <limits>

#include "backends/cpu/product/product.h"
#include "core/support/even_split.h"

namespace passl::cpu {
namespace {

/// Two panels of x and one of dy, of this many words, fit in the L1 cache together.
constexpr int64_t kSlabWords = 144;
constexpr int64_t kMostBlockSide = 512;

/// How the work is divided into tasks.
struct Blocking {
  int64_t height;  // of a block, in columns of dy
  int64_t width;   // in columns of x
  int64_t parts;
};

/// Smaller blocks pack the same rows more often, and more parts leave more to add at the end. The
/// costs are in multiply-adds.
Blocking cheapest_blocking(int64_t rows, int64_t height, int64_t width) {
  constexpr int64_t kPackingCost = 10;
  constexpr int64_t kAddingCost = 40;
  const int64_t threads = cpu_thread_count();
  const auto even = [](int64_t whole, int64_t most, int64_t grain) {
    return round_up(ceil_div(whole, ceil_div(whole, most)), grain);
  };
  Blocking best{};
  int64_t least = std::numeric_limits<int64_t>::max();
  for (int64_t tall = kMostBlockSide; tall >= kColumnsPerTask; tall -= kColumnsPerTask) {
    for (int64_t wide = kMostBlockSide; wide >= kColumnsPerTask; wide -= kColumnsPerTask) {
      for (int64_t parts = 1; parts <= std::min(threads, rows); ++parts) {
        const Blocking it{even(height, tall, kPanel), even(width, wide, 2 * kPanel), parts};
        const int64_t tasks = ceil_div(height, it.height) * ceil_div(width, it.width) * parts;
        const int64_t each = it.height * it.width + kPackingCost * (it.height + it.width);
        const int64_t cost = ceil_div(tasks, threads) * ceil_div(rows, parts) * each +
                             kAddingCost * parts * height * width / threads;
        if (cost >= least) continue;
        least = cost;
        best = it;
      }
    }
  }
  return best;
}

class GradientProduct {
 public:
  GradientProduct(const Windows& x, const Windows& dy)
      : x_(x),
        dy_(dy),
        arithmetic_(arithmetic_for(x.dtype(), {x.columns(), dy.columns()})),
        block_(cheapest_blocking(x.rows(), dy.columns(), x.columns())),
        down_(ceil_div(dy.columns(), block_.height)),
        across_(ceil_div(x.columns(), block_.width)),
        workers_(down_ * across_ * block_.parts,
                 (block_.height + block_.width) / kPanel * kPanelStride) {}

  size_t workspace_bytes() const {
    return workers_.bytes() + block_.parts * part_floats() * sizeof(float);
  }

  void operator()(const Arguments& args) const {
    workers_.run(args.workspace, [&]<int N>(Lanes<N>, int64_t task, float* scratch) {
      with_arithmetic<N>(arithmetic_,
                         [&](auto arithmetic) { run_task<arithmetic, N>(args, task, scratch); });
    });
    parallel_for_lanes(dy_.columns(), [&]<int N>(Lanes<N>, int64_t row) {
      const Panels sums = sums_of(args, 0);
      const int64_t columns = x_.columns();
      for (int64_t c = 0; c < columns; c += N) {
        store_first<N>(args.out<float>() + row * columns + c,
                       load_sum<N>(sums.at(row, c), block_.parts, part_floats()), columns - c);
      }
    });
  }

 private:
  static constexpr int64_t kPanelStride = panel_stride_for(kSlabWords);

  /// Some columns of one operand.
  struct Band {
    const Windows& matrix;
    std::byte* data;
    int64_t first;
    int64_t count;
    int64_t padded;  // the columns when packed
    Panels packed;
  };

  int64_t sum_stride() const { return (down_ * block_.height + 1) * kPanel; }
  int64_t part_floats() const { return across_ * block_.width / kPanel * sum_stride(); }
  Panels sums_of(const Arguments& args, int64_t part) const {
    return {args.scratch<float>(workers_.bytes()) + part * part_floats(), sum_stride()};
  }

  template <Arithmetic A, int N>
  static void pack(const Band band, int64_t first_row, int64_t rows) {
    alignas(kAlignment) std::array<std::array<std::byte, (kMostBlockSide + N) * 4>, 2> lines;
    for (int64_t r = 0; r < rows; r += 2) {
      const auto read = [&](int64_t i) {
        return band.matrix.read<N>(band.data, first_row + r + i, band.first, band.count,
                                   lines[i].data());
      };
      const Activations second = r + 1 < rows ? read(1) : Activations{};
      read(0).with_type([&]<class T>(T* first) {
        const T* const next = second.as<T>();
        const int64_t whole = next != nullptr ? band.count / kPanel * kPanel : 0;
        float* to = band.packed.data;
        for (int64_t c = 0; c < whole; c += kPanel, to += kPanelStride) {
          for (int i = 0; i < kPanel; i += N)
            put_terms<A>(to + i, r, load<N>(first + c + i), load<N>(next + c + i));
        }
        for (int64_t c = whole; c < band.padded; c += N) {
          put_terms<A>(band.packed.at(0, c), r, load_first<N>(first + c, band.count - c),
                       next != nullptr ? load_first<N>(next + c, band.count - c) : Vector<N>{});
        }
      });
    }
    for (int64_t c = 0; c < band.padded; c += kPanel) finish_panel<A>(band.packed.at(0, c), rows);
  }

  template <Arithmetic A, int N>
  void run_task(const Arguments& args, int64_t task, float* scratch) const {
    const auto band_of = [](const Windows& matrix, std::byte* data, int64_t index, int64_t size,
                            int64_t grain, float* memory) {
      const int64_t count = std::min(size, matrix.columns() - index * size);
      return Band{
          matrix, data, index * size, count, round_up(count, grain), {memory, kPanelStride}};
    };
    const Band x = band_of(x_, args.inputs[0], task % across_, block_.width, 2 * kPanel, scratch);
    const Band dy = band_of(dy_, args.inputs[1], task / across_ % down_, block_.height, kPanel,
                            x.packed.at(0, block_.width));
    const int64_t part = task / across_ / down_;
    const EvenSplit parts{x_.rows(), block_.parts};
    const Panels sums = sums_of(args, part);

    constexpr int64_t kSlabRows = A == Arithmetic::bf16 ? 2 * kSlabWords : kSlabWords;
    for (int64_t row = parts.begin(part); row < parts.begin(part + 1); row += kSlabRows) {
      const int64_t rows = std::min(kSlabRows, parts.begin(part + 1) - row);
      const int64_t words = words_for(A, rows);
      for (const Band& band : {x, dy}) pack<A, N>(band, row, rows);

      const int64_t pauses = x.padded / (2 * N) * dy.padded / kPanel * 3 * kSlabWords / kStretch;
      const auto next_of = [&](const Band& band) {
        return Prefetch(band.matrix.memory_of(band.data, row + rows, rows, band.first, band.count),
                        pauses);
      };
      const auto pause = [next_x = next_of(x), next_dy = next_of(dy)]() mutable {
        next_x.step();
        next_dy.step();
      };
      multiply<A, N>(x, dy, words, {sums.at(dy.first, x.first), sums.panel_stride},
                     /*accumulate=*/row > parts.begin(part), pause);
    }
  }

  template <Arithmetic A, int N, class Pause>
  static void multiply(const Band& x, const Band& dy, int64_t words, const Panels& sums,
                       bool accumulate, Pause pause) {
    for_each_tile<A, N>(
        x.padded, [&]<int Vectors>(std::integral_constant<int, Vectors>, int64_t column) {
          const auto run = [&]<int Rows>(std::integral_constant<int, Rows>, int64_t row) {
            const Panels c{sums.at(row, 0), sums.panel_stride};
            for_each_register<Rows, N == kPanel ? Vectors : 1>(
                [place = c.places<N>(0, column)](int r, int v) { prefetch_to_l1(place(r, v)); });
            Tile<A, N, Rows, Vectors, 1, kPanel>::multiply(
                dy.packed.at(0, row), x.packed, words, column, [&] { pause(); },
                [&](const auto& tile) { put_in_panels<N>(tile, c, column, accumulate); });
          };
          for (int64_t row = 0; row < dy.padded; row += kPanel) {
#pragma GCC unroll 1
            for (int64_t i = 0; i < 12; i += 6) run(std::integral_constant<int, 6>{}, row + i);
            run(std::integral_constant<int, 4>{}, row + 12);
          }
        });
  }

  Windows x_;
  Windows dy_;
  Arithmetic arithmetic_;
  Blocking block_;
  int64_t down_;  // the number of blocks in each direction
  int64_t across_;
  Workers workers_;
};

}  // namespace

Kernel weight_gradient_product(const Windows& x, const Windows& dy) {
  return as_kernel(GradientProduct(x, dy));
}

}  // namespace passl::cpu
