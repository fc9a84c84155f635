// The CPU kernels of op::DepthwiseConv and its gradient. A task copies a band of rows and a few
// channels of one image, with their padding, so that the loops over the filter need no test of the
// edges.

#include "core/operations/depthwise.h"

#include <algorithm>
#include <array>

#include "backends/cpu/kernels.h"
#include "backends/cpu/layers/chunk_sums.h"
#include "backends/cpu/staging.h"
#include "core/graph/extents.h"

namespace passl::cpu {
namespace {

/// How the images of a depthwise convolution are cut into bands, and how a band is copied.
struct DepthwiseBands {
  static constexpr int64_t kGroup = 16;  // a task's channels, which fill a cache line in fp32
  static constexpr int64_t kBandRows = 28;
  static constexpr int kRun = 7;  // the sums that are kept side by side, in registers

  /// Some rows of one image, and one vector of channels.
  struct Band {
    int64_t image;
    int64_t top;
    int64_t rows;
    int64_t channel;
  };

  explicit DepthwiseBands(const Operation& operation)
      : dtype(Activations::type_of(operation.outputs[0])),
        sizes(operation.outputs[0]),
        side(operation.inputs[op::DepthwiseConv::weight].shape[1]),
        padded_width(round_up(sizes.width, kRun) + round_up(side, kRun) - 1),
        bands(ceil_div(sizes.height, kBandRows)),
        groups(ceil_div(sizes.channels, kGroup)) {}

  int64_t band_floats() const { return (kBandRows + side - 1) * padded_width * kGroup; }

  /// Calls `body(Band)` for each vector of a group's channels. Bands are numbered through the
  /// batch.
  template <int N, class Body>
  void for_each_vector(int64_t band, int64_t group, const Body& body) const {
    const int64_t top = band % bands * kBandRows;
    for (int64_t channel = group * kGroup; channel < std::min((group + 1) * kGroup, sizes.channels);
         channel += N) {
      body(Band{.image = band / bands,
                .top = top,
                .rows = std::min(kBandRows, sizes.height - top),
                .channel = channel});
    }
  }

  /// Writes pixels[rows + side - 1, padded width, N].
  template <int N>
  void copy(const Activations& x, const Band& band, float* pixels) const {
    for (int64_t i = 0; i < band.rows + side - 1; ++i) {
      const int64_t row = band.top + i - side / 2;
      for (int64_t j = 0; j < padded_width; ++j, pixels += N) {
        const int64_t column = j - side / 2;
        const bool is_inside =
            row >= 0 && row < sizes.height && column >= 0 && column < sizes.width;
        store(pixels, is_inside ? x.read<N>(sizes.index(band.image, row, column, band.channel),
                                            sizes.channels - band.channel)
                                : Vector<N>{});
      }
    }
  }

  /// Slides a window of factors[rows, columns] over kRun adjacent places of a copied band, and
  /// returns the sum of the products at each. The factors' rows are `stride` vectors apart.
  template <int N>
  std::array<Vector<N>, kRun> correlate(const float* factors, int64_t rows, int64_t columns,
                                        int64_t stride, const float* corner) const {
    std::array<Vector<N>, kRun> sums{};
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) {
        const Vector<N> factor = load<N>(factors + (i * stride + j) * N);
#pragma GCC unroll 7
        for (int p = 0; p < kRun; ++p)
          sums[p] += factor * load<N>(corner + (i * padded_width + j + p) * N);
      }
    }
    return {sums[0], sums[1], sums[2], sums[3], sums[4], sums[5], sums[6]};
  }

  DType dtype;
  Extents sizes;
  int64_t side;
  int64_t padded_width;
  int64_t bands;   // in an image
  int64_t groups;  // of channels
};

class DepthwisePass : DepthwiseBands {
 public:
  /// With `flips`, the filters are turned by half a circle, which gives the gradient of x from dy.
  DepthwisePass(const Operation& operation, bool flips)
      : DepthwiseBands(operation),
        flips_(flips),
        workers_(sizes.count * bands * groups, side * side * kGroup + band_floats()) {}

  size_t workspace_bytes() const { return workers_.bytes(); }

  void operator()(const Arguments& args) const {
    workers_.run(args.workspace, [&](auto lanes, int64_t task, float* scratch) {
      for_each_vector<lanes>(task / groups, task % groups, [&](const Band& band) {
        float* const pixels = scratch + side * side * kGroup;
        copy_filters<lanes>(args.in<float>(op::DepthwiseConv::weight), band.channel, scratch);
        copy<lanes>({args.inputs[op::DepthwiseConv::x], dtype}, band, pixels);
        filter<lanes>(args, band, scratch, pixels);
      });
    });
  }

 private:
  /// Writes taps[side * side, N].
  template <int N>
  void copy_filters(const float* weight, int64_t channel, float* taps) const {
    const int64_t count = side * side;
    for (int64_t lane = 0; lane < N; ++lane) {
      const bool is_present = channel + lane < sizes.channels;
      for (int64_t tap = 0; tap < count; ++tap)
        taps[(flips_ ? count - 1 - tap : tap) * N + lane] =
            is_present ? weight[(channel + lane) * count + tap] : 0;
    }
  }

  template <int N>
  void filter(const Arguments& args, const Band& band, const float* taps,
              const float* pixels) const {
    const Activations y(args.outputs[0], dtype);
    const int64_t channels = sizes.channels - band.channel;
    const auto* biases = args.in<float>(op::DepthwiseConv::bias);
    const Vector<N> bias =
        biases != nullptr ? load_first<N>(biases + band.channel, channels) : Vector<N>{};
    for (int64_t row = 0; row < band.rows; ++row) {
      for (int64_t left = 0; left < sizes.width; left += kRun) {
        const int64_t at = sizes.index(band.image, band.top + row, left, band.channel);
        for (int p = 0; p < kRun; ++p) y.prefetch(at + p * sizes.channels);
        const auto sums =
            correlate<N>(taps, side, side, side, pixels + (row * padded_width + left) * N);
        for (int64_t p = 0; p < std::min<int64_t>(kRun, sizes.width - left); ++p)
          y.write<N>(at + p * sizes.channels, sums[p] + bias, channels);
      }
    }
  }

  bool flips_;
  Workers workers_;
};

/// A task takes one group of channels through a chunk of the bands. A chunk's sums are those of the
/// weight's gradient, and then of the bias's.
class DepthwiseGradientPass : DepthwiseBands {
  using Slot = op::DepthwiseConvGrad;

 public:
  explicit DepthwiseGradientPass(const Operation& operation)
      : DepthwiseBands(operation),
        to_x_(operation, /*flips=*/true),
        weights_(sizes.channels * side * side),
        sums_(sizes.count * bands, kMostChunks, weights_ + sizes.channels),
        workers_(sums_.chunks() * groups, 2 * band_floats()) {}

  size_t workspace_bytes() const {
    return std::max(to_x_.workspace_bytes(), sums_.bytes() + workers_.bytes());
  }

  void operator()(const Arguments& args) const {
    const std::array<std::byte*, 3> inputs{args.inputs[Slot::dy], args.inputs[Slot::weight],
                                           nullptr};
    to_x_({inputs, args.outputs, args.workspace});

    auto* const all = args.scratch<float>();
    std::fill_n(args.workspace, sums_.bytes(), std::byte{});
    workers_.run(args.workspace + sums_.bytes(), [&](auto lanes, int64_t task, float* scratch) {
      const int64_t chunk = task / groups;
      for (int64_t number = sums_.begin(chunk); number < sums_.begin(chunk + 1); ++number) {
        for_each_vector<lanes>(number, task % groups, [&](const Band& band) {
          add_band<lanes>(args, band, scratch, sums_.sums_of(all, chunk));
        });
      }
    });
    sums_.add_up(all, 0, weights_, args.out<float>(Slot::dweight));
    sums_.add_up(all, weights_, sizes.channels, args.out<float>(Slot::dbias));
  }

 private:
  static constexpr int64_t kMostChunks = 16;

  template <int N>
  void add_band(const Arguments& args, const Band& band, float* pixels, float* sums) const {
    copy<N>({args.inputs[Slot::x], dtype}, band, pixels);
    copy<N>({args.inputs[Slot::dy], dtype}, band, pixels + band_floats());
    const float* const dy = pixels + band_floats() + side / 2 * (padded_width + 1) * N;
    const auto add_lanes = [&](const Vector<N>& terms, float* to, int64_t stride) {
      for (int64_t lane = 0; lane < std::min<int64_t>(N, sizes.channels - band.channel); ++lane)
        to[(band.channel + lane) * stride] += terms[lane];
    };
    for (int64_t i = 0; i < side; ++i) {
      for (int64_t j = 0; j < side; j += kRun) {
        const auto taps = correlate<N>(dy, band.rows, sizes.width, padded_width,
                                       pixels + (i * padded_width + j) * N);
        for (int64_t p = 0; p < std::min<int64_t>(kRun, side - j); ++p)
          add_lanes(taps[p], sums + i * side + j + p, side * side);
      }
    }
    Vector<N> total{};
    for (int64_t row = 0; row < band.rows; ++row) {
      for (int64_t column = 0; column < sizes.width; ++column)
        total += load<N>(dy + (row * padded_width + column) * N);
    }
    add_lanes(total, sums + weights_, 1);
  }

  DepthwisePass to_x_;
  int64_t weights_;
  ChunkSums sums_;
  Workers workers_;
};

}  // namespace

Kernel prepare(const op::DepthwiseConv& /*op*/, const Operation& operation) {
  return as_kernel(DepthwisePass(operation, /*flips=*/false));
}

Kernel prepare(const op::DepthwiseConvGrad& /*op*/, const Operation& operation) {
  return as_kernel(DepthwiseGradientPass(operation));
}

}  // namespace passl::cpu
