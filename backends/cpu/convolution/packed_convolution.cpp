// Computes a convolution or its weight gradient as one matrix product for each tap of the filter,
// using the pixels of x that lie under that tap. On NHWC data, oneDNN's AVX2 kernels read those
// pixels at power-of-two strides, and lose a third of their speed or more to cache conflicts.
// Packing them into contiguous matrices first avoids that.

#include "backends/cpu/convolution/convolution.h"
#include "backends/cpu/convolution/rounds.h"
#include "backends/cpu/kernels.h"
#include "core/graph/extents.h"
#include "core/operations/convolution.h"

namespace passl::cpu {
namespace {

int64_t padded(const Extents& sizes) { return ceil_div(sizes.channels, kPanel) * kPanel; }

/// The packing that the forward pass and the weight gradient share. A row of a packed matrix holds
/// one pixel in fp32, or two pixels in bf16, with one value of each in every lane.
template <class T>
struct Packing {
  explicit Packing(const Convolution& problem)
      : conv(problem.conv),
        x(problem.x),
        y(problem.y),
        filters(problem.weight),
        taps(filters.pixels()),
        rounds(ceil_div(y.count * y.pixels(), kPerLane<T>), taps * x.channels + y.channels,
               problem.weight.elements()),
        under_taps(rounds.workers() * taps, rounds.rows_each(), padded(x), 0),
        outputs(rounds.workers(), rounds.rows_each(), padded(y), under_taps.end()) {}

  /// The pixels of one packed row. A null pointer stands for padding.
  using Pixels = std::array<const T*, kPerLane<T>>;

  template <int N>
  static void pack_row(const Pixels& pixels, int64_t channels, Panels matrix, int64_t row) {
    const auto read = [channels](const T* pixel, int64_t c) {
      if (pixel == nullptr) return Vector<N>{};
      if (c + N <= channels) return load<N>(pixel + c);
      Vector<N> rest{};
      for (int lane = 0; c + lane < channels; ++lane) rest[lane] = to_float(pixel[c + lane]);
      return rest;
    };
    float* to = matrix.at(row, 0);
    for (int64_t first = 0; first < channels; first += kPanel, to += matrix.panel_stride) {
      for (int64_t i = 0; i < kPanel; i += N) {
        const Vector<N> values = read(pixels.front(), first + i);
        store(to + i, kPerLane<T> == 1 ? values : paired(values, read(pixels.back(), first + i)));
      }
    }
  }

  /// Packs a round's pixels of x, which is the first input, and of `gradient` unless that is null.
  void pack(const Arguments& args, const Round& round, const T* gradient) const {
    parallel_for_lanes(round.count, [&]<int N>(Lanes<N>, int64_t row) {
      const int64_t first = (round.first + row) * kPerLane<T>;
      const int64_t count = std::min(kPerLane<T>, y.count * y.pixels() - first);
      Pixels dy{};
      std::array<Patch, kPerLane<T>> patches{};
      for (int64_t k = 0; k < count; ++k) {
        const int64_t pixel = first + k;
        if (gradient != nullptr) dy[k] = gradient + pixel * y.channels;
        patches[k] = {pixel / y.pixels(), pixel % y.pixels() / y.width * conv.stride - conv.padding,
                      pixel % y.width * conv.stride - conv.padding};
      }
      if (gradient != nullptr)
        pack_row<N>(dy, y.channels, outputs.at(args.workspace, round.worker), row);
      int64_t matrix = round.worker * taps;
      for (int64_t i = 0; i < filters.height; ++i) {
        for (int64_t j = 0; j < filters.width; ++j) {
          Pixels under{};
          for (int64_t k = 0; k < count; ++k) {
            if (patches[k].covers(x, i, j)) under[k] = args.in<T>(0) + patches[k].index(x, i, j);
          }
          pack_row<N>(under, x.channels, under_taps.at(args.workspace, matrix++), row);
        }
      }
    });
  }

  op::Conv conv;
  Extents x;
  Extents y;
  Extents filters;
  int64_t taps;
  Rounds rounds;           // their rows are output pixels
  MatrixStack under_taps;  // for each worker and tap: [pixels, x.channels]
  MatrixStack outputs;     // for each worker, y or its gradient: [pixels, y.channels]
};

/// The forward pass. It needs fp32, and channel counts that are multiples of kPanel.
class PackedForward : Packing<float> {
 public:
  explicit PackedForward(const Convolution& problem)
      : Packing(problem), weights_(taps, x.channels, y.channels, outputs.end()) {}

  size_t workspace_bytes() const { return weights_.end(); }

  void operator()(const Arguments& args) const {
    parallel_for(y.channels / kPanel * taps, [&](int64_t task) {
      const int64_t column = task / taps * kPanel;
      const int64_t tap = task % taps;
      const float* from = args.in<float>(1) + (column * taps + tap) * x.channels;
      float* to = weights_.at(args.workspace, tap).at(0, column);
      for (int64_t row = 0; row < x.channels; ++row) {
        for (int64_t c = 0; c < kPanel; ++c) *to++ = from[c * taps * x.channels + row];
      }
    });
    rounds.run([&](const Round& round) {
      pack(args, round, nullptr);
      for_each_product(1, y.channels, [&]<int N>(Lanes<N>, int64_t, Columns columns) {
        const Panels sums = outputs.at(args.workspace, round.worker);
        for (int64_t tap = 0; tap < taps; ++tap) {
          multiply<N>(under_taps.at(args.workspace, round.worker * taps + tap),
                      weights_.at(args.workspace, tap), sums, round.count, x.channels, columns,
                      /*accumulate=*/tap > 0);
        }
        for (int64_t row = 0; row < round.count; ++row) {
          float* const to = args.out<float>() + (round.first + row) * y.channels;
          for (int64_t c = columns.first; c < columns.end; c += N)
            store(to + c, load<N>(sums.at(row, c)));
        }
      });
    });
  }

 private:
  MatrixStack weights_;  // for each tap: [x.channels, y.channels]
};

template <class T>
class PackedWeightGradient {
 public:
  explicit PackedWeightGradient(const Convolution& problem)
      : p_(problem),
        sums_(p_.rounds.workers() * p_.taps, padded(p_.y), padded(p_.x), p_.outputs.end()) {}

  size_t workspace_bytes() const { return sums_.end(); }

  void operator()(const Arguments& args) const {
    p_.rounds.run([&](const Round& round) {
      p_.pack(args, round, args.in<T>(1));
      for_each_product(p_.taps, padded(p_.x), [&]<int N>(Lanes<N>, int64_t tap, Columns columns) {
        const int64_t own = round.worker * p_.taps + tap;
        multiply_transposed<T, N>(p_.outputs.at(args.workspace, round.worker),
                                  p_.under_taps.at(args.workspace, own),
                                  sums_.at(args.workspace, own), padded(p_.y), round.count, columns,
                                  /*accumulate=*/!round.is_first);
      });
    });
    parallel_for_lanes(p_.y.channels * p_.taps, [&]<int N>(Lanes<N>, int64_t row) {
      const Panels sums = sums_.at(args.workspace, row % p_.taps);
      for (int64_t c = 0; c < p_.x.channels; c += N) {
        const auto sum =
            load_sum<N>(sums.at(row / p_.taps, c), p_.rounds.workers(), p_.taps * sums_.stride());
        float* const to = args.out<float>() + row * p_.x.channels + c;
        if (c + N <= p_.x.channels) {
          store(to, sum);
        } else {
          std::memcpy(to, &sum, (p_.x.channels - c) * sizeof(float));
        }
      }
    });
  }

 private:
  Packing<T> p_;
  MatrixStack sums_;  // for each worker and tap: [y.channels, x.channels]
};

}  // namespace

bool suits_packing(const Convolution& problem) {
  const bool fills_panels = problem.x.columns() % kPanel == 0 && problem.y.columns() % kPanel == 0;
  const bool is_strided_window = problem.conv.stride > 1 && Extents(problem.weight).pixels() > 1;
  if (problem.direction != Direction::weight_gradient) {
    return problem.direction == Direction::forward && isa() == Isa::avx2 && fills_panels &&
           is_strided_window && problem.x.columns() >= 32;
  }
  if (is_unsafe_in_onednn(problem)) return true;
  if (!fills_panels || isa() == Isa::baseline) return false;
  if (isa() == Isa::avx2 || std::min(problem.x.columns(), problem.y.columns()) >= 64) return true;
  // With AVX-512 and so few channels, oneDNN is faster except in its strided bf16 kernel.
  return problem.x.dtype == DType::bf16 && is_strided_window;
}

Kernel packed_convolution(const Convolution& problem) {
  if (problem.direction == Direction::forward) return as_kernel(PackedForward(problem));
  return for_type(problem.x.dtype,
                  [&]<class T>(T) { return as_kernel(PackedWeightGradient<T>(problem)); });
}

}  // namespace passl::cpu
