#pragma once

// A FrozenNorm that a convolution applies to its sums while they are still in registers.

#include <cmath>

#include "backends/cpu/staging.h"

namespace passl::cpu {

/// It rounds wherever the two separate kernels would, and so gives the same bits.
struct FoldedNorm {
  /// The inputs of a convolution's kernel that has one, after x and the weight.
  enum Input : uint8_t { kGain = 2, kShift, kResidual, kMean };

  FoldedNorm() = default;
  FoldedNorm(const Arguments& args, bool relu)
      : mean(args.in<float>(kMean)),
        gain(args.in<float>(kGain)),
        shift(args.in<float>(kShift)),
        residual(args.inputs[kResidual]),
        floor(relu ? 0 : -INFINITY) {}

  explicit operator bool() const { return gain != nullptr; }

  /// `at` is the position of the sums in y, whose elements are of type T.
  template <class T, int N>
  Vector<N> apply(const Vector<N>& sums, int64_t channel, int64_t at) const {
    Vector<N> y = (rounded<T>(sums) - load<N>(mean + channel)) * load<N>(gain + channel) +
                  load<N>(shift + channel);
    if (residual != nullptr) y += load<N>(reinterpret_cast<const T*>(residual) + at);
    return y < floor ? Vector<N>{} + floor : y;
  }

  const float* mean = nullptr;
  const float* gain = nullptr;
  const float* shift = nullptr;
  std::byte* residual = nullptr;
  float floor = 0;
};

}  // namespace passl::cpu
