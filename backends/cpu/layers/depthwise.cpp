// The CPU kernel of op::DepthwiseConv. A task copies a band of rows and a few channels of one
// image, with their padding, so that the loops over the filter need no test of the edges.

#include "core/operations/depthwise.h"

#include <algorithm>
#include <array>

#include "backends/cpu/kernels.h"
#include "backends/cpu/layers/staging.h"
#include "core/graph/extents.h"

namespace passl::cpu {
namespace {

class DepthwisePass {
 public:
  explicit DepthwisePass(const Operation& operation)
      : dtype_(Activations::type_of(operation.outputs[0])),
        sizes_(operation.outputs[0]),
        side_(operation.inputs[op::DepthwiseConv::weight].shape[1]),
        padded_width_(round_up(sizes_.width, kRun) + side_ - 1),
        bands_(ceil_div(sizes_.height, kBandRows)),
        groups_(ceil_div(sizes_.channels, kGroup)),
        workers_(sizes_.count * bands_ * groups_,
                 (side_ * side_ + (kBandRows + side_ - 1) * padded_width_) * kGroup) {}

  size_t workspace_bytes() const { return workers_.bytes(); }

  void operator()(const Arguments& args) const {
    workers_.run(args.workspace, [&](auto lanes, int64_t task, float* scratch) {
      const int64_t top = task / groups_ % bands_ * kBandRows;
      const int64_t first = task % groups_ * kGroup;
      for (int64_t channel = first; channel < std::min(first + kGroup, sizes_.channels);
           channel += lanes) {
        const Band band{.image = task / groups_ / bands_,
                        .top = top,
                        .rows = std::min(kBandRows, sizes_.height - top),
                        .channel = channel};
        float* const pixels = scratch + side_ * side_ * kGroup;
        copy_filters<lanes>(args.in<float>(op::DepthwiseConv::weight), channel, scratch);
        copy_band<lanes>({args.inputs[op::DepthwiseConv::x], dtype_}, band, pixels);
        filter<lanes>(args, band, scratch, pixels);
      }
    });
  }

 private:
  static constexpr int64_t kGroup = 16;  // a task's channels, which fill a cache line in fp32
  static constexpr int64_t kBandRows = 28;
  static constexpr int kRun = 7;  // the pixels that are summed side by side, in registers

  /// Some rows of one image, and one vector of channels.
  struct Band {
    int64_t image;
    int64_t top;
    int64_t rows;
    int64_t channel;
  };

  /// Writes taps[side * side, N].
  template <int N>
  void copy_filters(const float* weight, int64_t channel, float* taps) const {
    const int64_t count = side_ * side_;
    for (int64_t lane = 0; lane < N; ++lane) {
      const bool is_present = channel + lane < sizes_.channels;
      for (int64_t tap = 0; tap < count; ++tap)
        taps[tap * N + lane] = is_present ? weight[(channel + lane) * count + tap] : 0;
    }
  }

  /// Writes pixels[rows + side - 1, padded width, N].
  template <int N>
  void copy_band(const Activations& x, const Band& band, float* pixels) const {
    for (int64_t i = 0; i < band.rows + side_ - 1; ++i) {
      const int64_t row = band.top + i - side_ / 2;
      for (int64_t j = 0; j < padded_width_; ++j, pixels += N) {
        const int64_t column = j - side_ / 2;
        const bool is_inside =
            row >= 0 && row < sizes_.height && column >= 0 && column < sizes_.width;
        store(pixels, is_inside ? x.read<N>(sizes_.index(band.image, row, column, band.channel),
                                            sizes_.channels - band.channel)
                                : Vector<N>{});
      }
    }
  }

  template <int N>
  void filter(const Arguments& args, const Band& band, const float* taps,
              const float* pixels) const {
    const Activations y(args.outputs[0], dtype_);
    const int64_t channels = sizes_.channels - band.channel;
    const auto* biases = args.in<float>(op::DepthwiseConv::bias);
    const Vector<N> bias =
        biases != nullptr ? load_first<N>(biases + band.channel, channels) : Vector<N>{};
    for (int64_t row = 0; row < band.rows; ++row) {
      for (int64_t left = 0; left < sizes_.width; left += kRun) {
        const int64_t at = sizes_.index(band.image, band.top + row, left, band.channel);
        for (int p = 0; p < kRun; ++p) y.prefetch(at + p * sizes_.channels);
        const auto sums = sum_run<N>(taps, pixels + (row * padded_width_ + left) * N);
        for (int64_t p = 0; p < std::min<int64_t>(kRun, sizes_.width - left); ++p)
          y.write<N>(at + p * sizes_.channels, sums[p] + bias, channels);
      }
    }
  }

  /// Filters kRun adjacent pixels. `corner` is the first pixel of the first one's window.
  template <int N>
  std::array<Vector<N>, kRun> sum_run(const float* taps, const float* corner) const {
    std::array<Vector<N>, kRun> sums{};
    for (int64_t i = 0; i < side_; ++i) {
      for (int64_t j = 0; j < side_; ++j) {
        const Vector<N> tap = load<N>(taps + (i * side_ + j) * N);
#pragma GCC unroll 7
        for (int p = 0; p < kRun; ++p)
          sums[p] += tap * load<N>(corner + (i * padded_width_ + j + p) * N);
      }
    }
    return {sums[0], sums[1], sums[2], sums[3], sums[4], sums[5], sums[6]};
  }

  DType dtype_;
  Extents sizes_;
  int64_t side_;
  int64_t padded_width_;
  int64_t bands_;
  int64_t groups_;
  Workers workers_;
};

}  // namespace

Kernel prepare(const op::DepthwiseConv& /*op*/, const Operation& operation) {
  return as_kernel(DepthwisePass(operation));
}

}  // namespace passl::cpu
