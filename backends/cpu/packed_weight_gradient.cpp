// The weight gradient as one matrix product for each tap of the filter, between dy and the pixels
// of x under that tap. On NHWC data, oneDNN's AVX2 kernels walk both at power-of-two strides and
// lose a third of their speed or more to cache conflicts; packing each round first avoids that.

#include "backends/cpu/convolution.h"
#include "backends/cpu/rounds.h"

namespace passl::cpu {
namespace {

class PackedWeightGradient {
 public:
  explicit PackedWeightGradient(const Convolution& problem)
      : conv_(problem.conv),
        x_(problem.x),
        y_(problem.y),
        filters_(problem.weight),
        taps_(filters_.pixels()),
        rounds_(y_.count * y_.pixels(), taps_ * x_.channels + y_.channels,
                problem.weight.elements()),
        under_taps_(rounds_.workers() * taps_, rounds_.rows_each(), padded(x_), 0),
        dy_(rounds_.workers(), rounds_.rows_each(), padded(y_), under_taps_.end()),
        sums_(rounds_.workers() * taps_, padded(y_), padded(x_), dy_.end()) {}

  size_t workspace_bytes() const { return sums_.end(); }

  void operator()(const Arguments& args) const {
    rounds_.run([&](const Round& round) {
      pack(args, round);
      for_each_product(taps_, padded(x_), [&]<int N>(Lanes<N>, int64_t tap, Columns columns) {
        const int64_t own = round.worker * taps_ + tap;
        multiply_transposed<N>(dy_.at(args.workspace, round.worker),
                               under_taps_.at(args.workspace, own), sums_.at(args.workspace, own),
                               padded(y_), round.count, columns, !round.opens);
      });
    });
    parallel_for_lanes(y_.channels * taps_, [&]<int N>(Lanes<N>, int64_t row) {
      const Panels sums = sums_.at(args.workspace, row % taps_);
      for (int64_t c = 0; c < x_.channels; c += N) {
        const auto sum =
            load_sum<N>(sums.at(row / taps_, c), rounds_.workers(), taps_ * sums_.stride());
        float* const to = args.out<float>() + row * x_.channels + c;
        if (c + N <= x_.channels) {
          store(to, sum);
        } else {
          std::memcpy(to, &sum, (x_.channels - c) * sizeof(float));
        }
      }
    });
  }

 private:
  static int64_t padded(const Extents& sizes) { return ceil_div(sizes.channels, kPanel) * kPanel; }

  /// `pixel` is null for padding.
  template <int N>
  static void pack_pixel(const float* pixel, int64_t channels, Panels matrix, int64_t row) {
    float* to = matrix.at(row, 0);
    for (int64_t c = 0; c < channels; c += kPanel, to += matrix.panel_stride) {
      const bool whole = pixel != nullptr && c + kPanel <= channels;
      for (int64_t i = 0; i < kPanel; i += N)
        store(to + i, whole ? load<N>(pixel + c + i) : Vector<N>{});
      if (pixel != nullptr && !whole) std::copy(pixel + c, pixel + channels, to);
    }
  }

  void pack(const Arguments& args, const Round& round) const {
    parallel_for_lanes(round.count, [&]<int N>(Lanes<N>, int64_t row) {
      const int64_t pixel = round.first + row;
      pack_pixel<N>(args.in<float>(1) + pixel * y_.channels, y_.channels,
                    dy_.at(args.workspace, round.worker), row);
      const int64_t image = pixel / y_.pixels();
      const int64_t top = pixel % y_.pixels() / y_.width * conv_.stride - conv_.padding;
      const int64_t left = pixel % y_.width * conv_.stride - conv_.padding;
      int64_t matrix = round.worker * taps_;
      for (int64_t i = top; i < top + filters_.height; ++i) {
        for (int64_t j = left; j < left + filters_.width; ++j) {
          const bool inside = i >= 0 && i < x_.height && j >= 0 && j < x_.width;
          pack_pixel<N>(inside ? args.in<float>(0) + x_.index(image, i, j) : nullptr, x_.channels,
                        under_taps_.at(args.workspace, matrix++), row);
        }
      }
    });
  }

  op::Conv conv_;
  Extents x_;
  Extents y_;
  Extents filters_;
  int64_t taps_;
  Rounds rounds_;           // of output pixels
  MatrixStack under_taps_;  // for each worker and tap: [pixels, x_.channels]
  MatrixStack dy_;          // for each worker: [pixels, y_.channels]
  MatrixStack sums_;        // for each worker and tap: [y_.channels, x_.channels]
};

}  // namespace

bool suits_packing(const Convolution& problem) {
  if (problem.unknown != Unknown::weight) return false;
  const bool fills_panels = problem.x.columns() % kPanel == 0 && problem.y.columns() % kPanel == 0;
  return (isa() == Isa::avx2 && fills_panels) || is_unsafe_in_onednn(problem);
}

Kernel packed_weight_gradient(const Convolution& problem) {
  const PackedWeightGradient kernel(problem);
  return {kernel, kernel.workspace_bytes()};
}

}  // namespace passl::cpu
