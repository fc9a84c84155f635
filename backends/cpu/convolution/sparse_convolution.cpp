// Computes a convolution or its input gradient as a matrix product that skips the images' zeros.

#include "backends/cpu/convolution/convolution.h"
#include "backends/cpu/product/epilogue.h"
#include "backends/cpu/product/sparse_rows.h"
#include "backends/cpu/product/tasks.h"
#include "backends/cpu/product/windows.h"

namespace passl::cpu {
namespace {

constexpr int64_t kMostSparseTerms = 256;

bool multiplies_in_bf16(DType dtype) { return dtype == DType::bf16 && isa() >= Isa::avx512_bf16; }

/// Returns how many terms of `depth` go into a slab, so that a strip of it fits in the L1 cache.
/// A single slab may be a third longer, since it spares keeping the sums.
int64_t sparse_slab_terms(DType dtype, int64_t depth) {
  const int64_t longest = kMostSparseTerms / (multiplies_in_bf16(dtype) ? 1 : 2);
  if (depth <= longest) return depth;
  return round_up(ceil_div(depth, ceil_div(depth, longest * 3 / 4)), kPanel);
}

/// The input gradient is computed as a forward pass over dy, with the filters flipped.
Windows windows_of(const Convolution& problem) {
  const Extents filters(problem.weight);
  if (problem.direction == Direction::forward) return {problem.x, filters, problem.conv};
  return {problem.y, filters, {.padding = filters.height - 1 - problem.conv.padding}};
}

class SparseConvolution {
 public:
  explicit SparseConvolution(const Convolution& problem)
      : x_(windows_of(problem)),
        filters_(problem.weight),
        is_gradient_(problem.direction == Direction::input_gradient),
        norm_(problem.norm),
        order_{.columns = is_gradient_ ? filters_.channels : filters_.count},
        slab_terms_(sparse_slab_terms(x_.dtype(), x_.columns())),
        tasks_(x_.rows(), ceil_div(x_.columns(), slab_terms_), order_.strips()),
        pairs_(tasks_.tiles * kBlockRows / 2),
        workers_(
            tasks_.down * tasks_.across,
            sparse_row_floats(pairs_, slab_terms_) +
                (slab_terms_ < x_.columns() ? tasks_.strips * tasks_.tiles * kTileFloats : 0)) {}

  size_t workspace_bytes() const {
    return workers_.bytes() + x_.columns() * order_.columns * sizeof(float);
  }

  void operator()(const Arguments& args) const {
    const Epilogue epilogue{.order = order_,
                            .y = {args.outputs[0], x_.dtype()},
                            .norm = norm_ ? FoldedNorm(args, norm_->relu) : FoldedNorm()};
    const int64_t squares = x_.columns() / kPanel;
    parallel_for_lanes(order_.strips() * squares, [&]<int N>(Lanes<N>, int64_t i) {
      with_factor_type<N>([&]<class T>(T) { pack<T, N>(args, i / squares, i % squares * kPanel); });
    });
    workers_.run(args.workspace, [&]<int N>(Lanes<N>, int64_t task, float* scratch) {
      with_factor_type<N>([&]<class T>(T) { run_task<T, N>(args, epilogue, task, scratch); });
    });
  }

 private:
  /// Calls `body` with a zero of the type in which the operands are multiplied.
  template <int N, class Body>
  void with_factor_type(const Body& body) const {
    if constexpr (N == kPanel) {
      if (multiplies_in_bf16(x_.dtype())) return body(BFloat16{});
    }
    body(float{});
  }

  /// Returns a strip of the packed weight, from a term on.
  template <class T>
  T* strip_of(const Arguments& args, int64_t strip, int64_t term) const {
    return args.scratch<T>(workers_.bytes()) + (strip * x_.columns() + term) * kColumnsPerTask;
  }

  /// Packs kPanel terms of a strip.
  template <class T, int N>
  void pack(const Arguments& args, int64_t strip, int64_t first) const {
    const auto put = [to = strip_of<T>(args, strip, first), rounds = x_.dtype() == DType::bf16](
                         int64_t term, int64_t column, const Vector<N>& values) {
      T* const place = to + term * kColumnsPerTask + column;
      store(place, rounds && kPerLane<T> == 1 ? rounded<BFloat16>(values) : values);
    };
    const int64_t length = filters_.pixels() * filters_.channels;  // of a filter
    if (is_gradient_) {
      const int64_t flipped_tap = filters_.pixels() - 1 - first / filters_.count;
      const float* const from = args.in<float>(1) + first % filters_.count * length +
                                flipped_tap * filters_.channels + strip * kColumnsPerTask;
      for (int64_t k = 0; k < kPanel; ++k) {
        for (int64_t c = 0; c < kColumnsPerTask; c += N) put(k, c, load<N>(from + k * length + c));
      }
      return;
    }
    const float* const from = args.in<float>(1) + strip * kColumnsPerTask * length + first;
    for (int64_t c = 0; c < kColumnsPerTask; c += N) {
      for (int64_t k = 0; k < kPanel; k += N) {
        transpose_square<N>(
            [&](int i) {
              prefetch_to_l2(from + (c + i) * length + 4 * kPanel);
              return load<N>(from + (c + i) * length + k);
            },
            [&](int j, const Vector<N>& term) { put(k + j, c, term); });
      }
    }
  }

  /// Lists a slab of some rows. An odd last row is its own partner.
  template <class T, int N>
  void list(std::byte* x, int64_t first_row, int64_t rows, int64_t first,
            const SparseRows<T, N>& lists) const {
    alignas(kAlignment) std::array<std::array<std::byte, (kMostSparseTerms + N) * 4>, 2> lines;
    const int64_t terms = std::min(slab_terms_, x_.columns() - first);
    for (int64_t r = 0; r < rows; r += 2) {
      const auto read = [&](int64_t i) {
        return x_.read<N>(x, first_row + std::min(r + i, rows - 1), first, terms, lines[i].data());
      };
      const Activations lower = read(1);
      read(0).with_type([&]<class U>(U* upper) { lists.set(r / 2, upper, lower.as<U>(), terms); });
    }
  }

  /// Writes some columns of one or two rows of y.
  template <class T, int N>
  static void finish(const typename SparseRows<T, N>::Sums& sums, const Epilogue& epilogue,
                     int64_t row, int64_t rows, int64_t column, bool streams) {
    constexpr Arithmetic kUsed = kPerLane<T> == 2 ? Arithmetic::bf16 : Arithmetic::plain;
    for_each_register<2>([&](int r, int half) {
      if (r >= rows) return;
      TileSums<N, 1> part{{{sums[half][r][0], sums[half][r][1]}}};
      epilogue.finish_registers<kUsed, N>(part, row + r, column + int64_t{2} * N * half, streams);
    });
  }

  template <class T, int N>
  void run_task(const Arguments& args, const Epilogue epilogue, int64_t task,
                float* scratch) const {
    constexpr int64_t kRowsAhead = 8;
    const int64_t first_row = task % tasks_.down * 2 * pairs_;
    const int64_t rows = std::min(2 * pairs_, x_.rows() - first_row);
    const int64_t first_strip = task / tasks_.down * tasks_.strips;
    const int64_t end_strip = std::min(first_strip + tasks_.strips, order_.strips());
    const bool streams = N == kPanel && epilogue.suits_streaming(x_.rows());
    const SparseRows<T, N> lists(scratch, pairs_, slab_terms_);

    for (int64_t first = 0; first < x_.columns(); first += slab_terms_) {
      list(args.inputs[0], first_row, rows, first, lists);
      // The next task is usually the one below.
      const bool is_last = first + slab_terms_ >= x_.columns();
      const int64_t next = is_last ? 0 : first + slab_terms_;
      Prefetch next_x(
          x_.memory_of(args.inputs[0], first_row + (is_last ? rows : 0), rows, next, slab_terms_),
          pairs_ * (end_strip - first_strip));
      const bool fetches_y = is_last && (!streams || epilogue.norm.residual != nullptr);
      float* kept = scratch + sparse_row_floats(pairs_, slab_terms_);

      for (int64_t strip = first_strip; strip < end_strip; ++strip) {
        const bool has_next = strip + 1 < end_strip;
        const int64_t next_strip = has_next ? strip + 1 : first_strip;
        const T* const b = strip_of<T>(args, strip, first);
        const T* next_b = strip_of<T>(args, next_strip, has_next ? first : next);
        for (int64_t r = 0; r < rows; r += 2) {
          next_x.step();
          // At eight cache lines for each pair, a full task fetches a slab of the next strip.
          for (int i = 0; i < 8; ++i, next_b += kPanel * kPerLane<T>) prefetch_to_l2(next_b);
          for (int64_t i = r + kRowsAhead; fetches_y && i < r + kRowsAhead + 2; ++i) {
            epilogue.prefetch(first_row + (i >= rows && has_next ? i - rows : i),
                              i < rows ? strip : next_strip, streams);
          }
          for (int64_t c = 0; c < kColumnsPerTask; c += int64_t{4} * N, kept += int64_t{8} * N) {
            typename SparseRows<T, N>::Sums sums;
            lists.multiply(r / 2, b + c, sums);
            const auto each = [&](const auto& body) {
              for_each_register<4>([&](int i, int v) {
                body(sums[i % 2][i / 2][v], kept + (2 * i + v) * int64_t{N});
              });
            };
            if (first > 0) each([](Vector<N>& sum, const float* place) { sum += load<N>(place); });
            if (is_last) {
              finish<T, N>(sums, epilogue, first_row + r, rows - r, strip * kColumnsPerTask + c,
                           streams);
            } else {
              each([](const Vector<N>& sum, float* place) { store(place, sum); });
            }
          }
        }
      }
    }
    if (streams) finish_streaming();
  }

  Windows x_;
  Extents filters_;
  bool is_gradient_;
  std::optional<op::FrozenNorm> norm_;
  ProductOrder order_;
  int64_t slab_terms_;
  ProductTasks tasks_;
  int64_t pairs_;  // of rows, in a task
  Workers workers_;
};

}  // namespace

bool suits_sparsity(const Convolution& problem) {
  const Extents filters(problem.weight);
  const bool is_forward = problem.direction == Direction::forward;
  const bool applies =
      filters.count % kColumnsPerTask == 0 && filters.channels % kColumnsPerTask == 0 &&
      (is_forward || (problem.direction == Direction::input_gradient && problem.conv.stride == 1 &&
                      filters.height == filters.width && problem.conv.padding < filters.height));
  if (!problem.conv.is_sparse || !applies) return false;
  if (problem.x.dtype == DType::bf16 && isa() == Isa::amx) return false;
  // Winograd's algorithm saves more in the early layers, which have fewer zeros and larger maps.
  return !suits_winograd(problem) ||
         filters.channels >= (multiplies_in_bf16(problem.x.dtype) ? 128 : 256);
}

Kernel sparse_convolution(const Convolution& problem) {
  return as_kernel(SparseConvolution(problem));
}

}  // namespace passl::cpu
