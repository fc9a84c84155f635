#pragma once

// Batch-norm, fused with the residual addition and the ReLU that follow it, and its gradient.

#include <cstdint>
#include <vector>

#include "core/operations/operation.h"

namespace passl::op {

/// Added to a variance before its square root is taken.
constexpr double kNormEpsilon = 1e-5;

/// y = relu(normalised(x) * scale + shift + residual), where each group of images is normalised
/// with its own statistics (see Groups). x, residual and y are [N, H, W, C] or [N, C].
///
/// `moments` [groups, 2, C] holds each group's mean and biased variance. `mean` [C] and `variance`
/// [C] are the averages of the groups' means and unbiased variances. `y` is absent when only the
/// statistics are wanted.
struct BatchNorm {
  enum Input : uint8_t { x, scale, shift, residual /* optional */ };
  enum Output : uint8_t { y, moments, mean, variance };
  int64_t groups = 1;
  bool relu = false;

  static constexpr std::string_view kName = "BatchNorm";
  static constexpr BatchUse kBatchUse = BatchUse::conditional;
  static constexpr Recomputation kRecomputation = Recomputation::cheap;
  static constexpr std::array kInPlace{InPlace{.input = x, .output = y}};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

/// The gradient of BatchNorm. The incoming gradient is dy + more_dy: adding the two here saves a
/// pass over memory wherever a residual branch forks. `y` and `dresidual` are present only if the
/// forward pass had a residual. Without one, the ReLU's mask can be computed from x.
struct BatchNormGrad {
  enum Input : uint8_t { x, scale, shift, moments, y, dy, more_dy /* optional */, averages };
  enum Output : uint8_t { dx, dscale, dshift, dresidual };
  /// When a group spans ranks, the work is done in two halves with a MergeGroups between them.
  enum Mode : uint8_t {
    complete,  // both halves at once
    /// The first half. In place of dx it gives `averages` [groups, 2, C]: each group's average of
    /// the gradient before the ReLU, and of that gradient times the normalised x.
    measure,
    /// The second half. It takes the merged `averages`, has no residual, and gives only dx.
    apply,
    /// The gradient of a FrozenNorm. Its `moments` do not depend on x, so it is like `complete`
    /// with averages of 0.
    frozen,
  };
  BatchNorm norm;
  Mode mode = complete;

  static constexpr std::string_view kName = "BatchNormGrad";
  static constexpr BatchUse kBatchUse = BatchUse::conditional;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array kInPlace{InPlace{.input = x, .output = dx},
                                       InPlace{.input = dy, .output = dresidual}};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

/// pairs[pieces, 2, C] -> pair[1, 2, C], first[C], second[C]. Combines the statistics of the pieces
/// of a group that spans ranks. `pair` is the weighted mean of `pairs`; `first` and `second` are
/// its two halves again.
struct MergeGroups {
  std::vector<double> weights;  // one for each piece
  /// Whether each pair is a mean and a variance. If so, the variance of the means is added to the
  /// merged variance.
  bool are_moments = false;

  static constexpr std::string_view kName = "MergeGroups";
  static constexpr BatchUse kBatchUse = BatchUse::outside_step;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

/// BatchNorm with given statistics. It serves inference and frozen layers, with `mean` [C] and
/// `variance` [C]. It also recomputes the y of a BatchNorm: then `groups` is positive, `mean` is
/// that BatchNorm's `moments` [groups, 2, C], and `variance` is absent.
struct FrozenNorm {
  enum Input : uint8_t { x, scale, shift, residual /* optional */, mean, variance };
  bool relu = false;
  int64_t groups = 0;

  static constexpr std::string_view kName = "FrozenNorm";
  static constexpr BatchUse kBatchUse = BatchUse::per_image;
  static constexpr Recomputation kRecomputation = Recomputation::cheap;
  static constexpr std::array kInPlace{InPlace{.input = x, .output = 0}};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

}  // namespace passl::op
