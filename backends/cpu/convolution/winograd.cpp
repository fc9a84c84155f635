// Winograd's algorithm, which computes a 3x3 convolution at stride 1 with a quarter of the
// multiplications. Each 4x4 tile of the output is transformed to 36 points, and the convolution
// becomes one matrix product for each point.

#include "backends/cpu/convolution/convolution.h"
#include "backends/cpu/convolution/rounds.h"
#include "backends/cpu/convolution/winograd_transforms.h"
#include "backends/cpu/folded_norm.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/staging.h"
#include "core/graph/extents.h"

namespace passl::cpu {
namespace {

constexpr int64_t kTileSide = 4;
constexpr int64_t kPointSide = 6;
constexpr int64_t kPoints = kPointSide * kPointSide;

/// Returns a `put` function for winograd::transform, which writes to the same position in each of
/// 36 matrices.
auto point_writer(float* first, int64_t stride) {
  return
      [=](int i, int j, const auto& value) { store(first + (i * kPointSide + j) * stride, value); };
}

/// A tile consists of too many short pieces of memory for the hardware prefetcher to predict.
template <class T>
void prefetch_next_tile(const T* place, const Extents& sizes) {
  prefetch_to_l2(place + kTileSide * sizes.channels);
}

int64_t tiles_per_image(const Extents& sizes) {
  return ceil_div(sizes.height, kTileSide) * ceil_div(sizes.width, kTileSide);
}

/// T is the element type of the images. The points and their sums are always fp32.
template <class T>
class Winograd {
 public:
  /// The input gradient is computed as a forward pass from y's side to x's, with the filters
  /// flipped.
  explicit Winograd(const Convolution& problem)
      : direction_(problem.direction),
        norm_(problem.norm),
        from_(direction_ == Direction::input_gradient ? problem.y : problem.x),
        to_(direction_ == Direction::input_gradient ? problem.x : problem.y),
        rounds_(from_.count * tiles_per_image(from_), kPoints * (from_.channels + to_.channels),
                kPoints * from_.channels * to_.channels),
        from_points_(rounds_.workers() * kPoints, rounds_.rows_each(), from_.channels, 0),
        to_points_(rounds_.workers() * kPoints, rounds_.rows_each(), to_.channels,
                   from_points_.end()),
        filters_(direction_ == Direction::weight_gradient
                     ? MatrixStack(rounds_.workers() * kPoints, to_.channels, from_.channels,
                                   to_points_.end())
                     : MatrixStack(kPoints, from_.channels, to_.channels, to_points_.end())) {}

  size_t workspace_bytes() const { return filters_.end(); }

  void operator()(const Arguments& args) const {
    if (direction_ != Direction::weight_gradient) transform_filters(args);
    rounds_.run([&](const Round& round) {
      gather<winograd::Input>(args, round, args.in<T>(0), from_, /*margin=*/1, from_points_);
      if (direction_ == Direction::weight_gradient) {
        gather<winograd::OutputGradient>(args, round, args.in<T>(1), to_, /*margin=*/0, to_points_);
        add_filter_gradients(args.workspace, round);
      } else {
        apply_filters(args.workspace, round);
        scatter(args, round);
      }
    });
    if (direction_ == Direction::weight_gradient) finish_filter_gradients(args);
  }

 private:
  Patch patch_of(int64_t tile, int64_t margin) const {
    const int64_t across = ceil_div(from_.width, kTileSide);
    const int64_t within = tile % tiles_per_image(from_);
    return {tile / tiles_per_image(from_), within / across * kTileSide - margin,
            within % across * kTileSide - margin};
  }

  template <class Rule>
  void gather(const Arguments& args, const Round& round, const T* images, Extents sizes,
              int64_t margin, const MatrixStack& stack) const {
    const Panels points = stack.at(args.workspace, round.worker * kPoints);
    parallel_for_lanes(round.count, [&]<int N>(Lanes<N>, int64_t tile) {
      const Patch patch = patch_of(round.first + tile, margin);
      for (int64_t c = 0; c < sizes.channels; c += N) {
        const int64_t corner = sizes.index(patch.image, patch.top, patch.left, c);
        const auto pixel = [=](int i, int j) {
          if (!patch.covers(sizes, i, j)) return Vector<N>{};
          const T* place = images + (corner + sizes.index(0, i, j));
          if (j >= 2 * margin) prefetch_next_tile(place, sizes);
          return load<N>(place);
        };
        winograd::transform<Rule>(pixel, point_writer(points.at(tile, c), stack.stride()));
      }
    });
  }

  void scatter(const Arguments& args, const Round& round) const {
    const Panels points = to_points_.at(args.workspace, round.worker * kPoints);
    const FoldedNorm norm = norm_ ? FoldedNorm(args, norm_->relu) : FoldedNorm();
    parallel_for_lanes(round.count, [&]<int N>(Lanes<N>, int64_t tile) {
      const Patch patch = patch_of(round.first + tile, 0);
      for (int64_t c = 0; c < to_.channels; c += N) {
        const int64_t corner = to_.index(patch.image, patch.top, patch.left, c);
        winograd::transform<winograd::Output>(
            [first = points.at(tile, c), stride = to_points_.stride()](int i, int j) {
              return load<N>(first + (i * kPointSide + j) * stride);
            },
            [=, y = args.out<T>(), sizes = to_](int i, int j, const auto& value) {
              if (!patch.covers(sizes, i, j)) return;
              const int64_t at = corner + sizes.index(0, i, j);
              prefetch_next_tile(y + at, sizes);
              store(y + at, norm ? norm.apply<T, N>(value, c, at) : value);
            });
      }
    });
  }

  void apply_filters(std::byte* workspace, const Round& round) const {
    for_each_product(kPoints, to_.channels, [&]<int N>(Lanes<N>, int64_t point, Columns columns) {
      const int64_t own = round.worker * kPoints + point;
      multiply<N>(from_points_.at(workspace, own), filters_.at(workspace, point),
                  to_points_.at(workspace, own), round.count, from_.channels, columns);
    });
  }

  void add_filter_gradients(std::byte* workspace, const Round& round) const {
    for_each_product(kPoints, from_.channels, [&]<int N>(Lanes<N>, int64_t point, Columns columns) {
      const int64_t own = round.worker * kPoints + point;
      multiply_transposed<N>(to_points_.at(workspace, own), from_points_.at(workspace, own),
                             filters_.at(workspace, own), to_.channels, round.count, columns,
                             /*accumulate=*/!round.is_first);
    });
  }

  void transform_filters(const Arguments& args) const {
    const auto* weights = args.in<float>(1);  // OHWI
    const Panels filters = filters_.at(args.workspace, 0);
    const int64_t rows = from_.channels;
    const int64_t columns = to_.channels;
    // A task takes a square of the filters, which a forward pass must transpose.
    for_each_vector(rows / kPanel, columns, [&]<int N>(Lanes<N>, int64_t square, int64_t column) {
      for (int64_t first = square * kPanel; first < (square + 1) * kPanel; first += N) {
        std::array<std::array<Vector<N>, 9>, N> taps;
        for (int64_t tap = 0; tap < 9; ++tap) {
          if (direction_ == Direction::input_gradient) {
            for (int i = 0; i < N; ++i)
              taps[i][tap] = load<N>(weights + ((first + i) * 9 + 8 - tap) * columns + column);
            continue;
          }
          transpose_square<N>(
              [&](int i) { return load<N>(weights + ((column + i) * 9 + tap) * rows + first); },
              [&](int i, const Vector<N>& values) { taps[i][tap] = values; });
        }
        for (int r = 0; r < N; ++r) {
          winograd::transform<winograd::Filter>(
              [&](int i, int j) { return rounded<T>(taps[r][3 * i + j]); },
              point_writer(filters.at(first + r, column), filters_.stride()));
        }
      }
    });
  }

  void finish_filter_gradients(const Arguments& args) const {
    const Panels shares = filters_.at(args.workspace, 0);
    const int64_t stride = filters_.stride();
    const int64_t columns = from_.channels;
    for_each_vector(to_.channels, columns, [&]<int N>(Lanes<N>, int64_t row, int64_t column) {
      float* const filter = args.out<float>() + row * 9 * columns + column;
      winograd::transform<winograd::FilterGradient>(
          [=, first = shares.at(row, column), workers = rounds_.workers()](int i, int j) {
            return load_sum<N>(first + (i * kPointSide + j) * stride, workers, kPoints * stride);
          },
          [=](int i, int j, const auto& value) { store(filter + (3 * i + j) * columns, value); });
    });
  }

  Direction direction_;
  std::optional<op::FrozenNorm> norm_;
  Extents from_;
  Extents to_;
  Rounds rounds_;            // their rows are tiles
  MatrixStack from_points_;  // for each worker and point: [tiles, from_.channels]
  MatrixStack to_points_;    // for each worker and point: [tiles, to_.channels]
  /// The transformed filters, [from_.channels, to_.channels] for each point. In a weight gradient
  /// it holds their gradients instead, [to_.channels, from_.channels] for each worker and point.
  MatrixStack filters_;
};

}  // namespace

bool suits_winograd(const Convolution& problem) {
  const Extents x(problem.x);
  const Extents filters(problem.weight);
  const bool applies = filters.height == 3 && filters.width == 3 && problem.conv.stride == 1 &&
                       problem.conv.padding == 1 && filters.channels % kPanel == 0 &&
                       filters.count % kPanel == 0;
  // Tiles that are mostly padding save nothing, and a few tiles do not amortise the transform of
  // the filters.
  const int64_t tiles = tiles_per_image(x);
  return applies && 6 * tiles <= x.pixels() && x.count * tiles >= 24;
}

Kernel winograd_convolution(const Convolution& problem) {
  return for_type(problem.x.dtype, [&]<class T>(T) { return as_kernel(Winograd<T>(problem)); });
}

}  // namespace passl::cpu
