#pragma once

// The operations that change training state in place: optimisers, moving averages and queues. Each
// of those does nothing when its scalar input `commit` is 0, which is how a step is skipped.

#include <cstdint>
#include <vector>

#include "core/operations/operation.h"

namespace passl::op {

/// One parameter's range within a flat buffer. It begins where the previous segment ends, and may
/// be empty.
struct Segment {
  /// Turns the step's learning rate or weight decay into the segment's: value * factor + offset.
  struct Scaling {
    double factor = 1;
    double offset = 0;
  };

  int64_t end;      // in elements; a multiple of four
  bool is_adapted;  // whether LARS applies its trust ratio
  Scaling rate{};
  Scaling decay{};
  bool waits = false;  // whether its rate is also multiplied by SegmentUpdate's `waiting_share`
};

/// gradient, weights -> products[segments, 3]. Gives each segment's dot products g.g, g.w and w.w,
/// from which LARS computes its norms. It changes no state.
struct SegmentProducts {
  std::vector<Segment> segments;

  static constexpr std::string_view kName = "SegmentProducts";
  static constexpr BatchUse kBatchUse = BatchUse::outside_step;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

/// SGD with momentum, with one rate and one decay for a whole buffer:
///
///   velocity = momentum * velocity + gradient * gradient_scale + weight_decay * weights
///   weights -= rate * velocity
///
/// SegmentUpdate can express the same formula, but does not replace this operation. This one takes
/// a buffer of any length and needs no table of segments. Also, compilers may fuse the
/// multiplications and additions of the two kernels differently, so a run that changed from one to
/// the other could not be promised to resume bit for bit.
struct SgdUpdate {
  enum Input : uint8_t { commit, gradient, gradient_scale, rate };
  enum Output : uint8_t { weights, velocity };
  double momentum = 0;
  double weight_decay = 0;

  static constexpr std::string_view kName = "SgdUpdate";
  static constexpr BatchUse kBatchUse = BatchUse::outside_step;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

/// An optimiser step with a rate and a decay for each segment. Below, g is the scaled gradient and
/// d = g + decay * weights. LARS multiplies an adapted segment's d by a trust ratio, unless the
/// ratio's numerator or denominator is 0.
struct SegmentUpdate {
  enum Input : uint8_t {
    commit,
    gradient,
    gradient_scale,
    rate,
    decay,
    products,           // LARS and LARC only: the result of SegmentProducts
    first_correction,   // AdamW only: 1 / (1 - momentum^steps)
    second_correction,  // AdamW only: 1 / (1 - second_momentum^steps)
    waiting_share,      // absent if no segment waits
  };
  enum Output : uint8_t { weights, velocity, second_moment /* AdamW only */ };
  enum Rule : uint8_t {
    sgd,
    /// The ratio is trust * |weights| / |d|.
    lars,
    /// The ratio is trust * |weights| / (|g| + decay * |weights| + epsilon), and the rate is
    /// applied before d enters the velocity.
    original_lars,
    /// The update is PyTorch's AdamW.
    adamw,
    /// The ratio is that of original_lars, but the rate is applied after the velocity, and a
    /// segment without a gradient does not decay. This is NVIDIA Apex's LARC.
    larc,
    /// The ratio is the smaller of 1 and larc's ratio divided by the rate.
    clipped_larc,
  };
  Rule rule = sgd;
  double momentum = 0;
  bool nesterov = false;
  double trust = 0;
  double second_momentum = 0;
  double epsilon = 0;
  std::vector<Segment> segments{};

  static constexpr std::string_view kName = "SegmentUpdate";
  static constexpr BatchUse kBatchUse = BatchUse::outside_step;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

/// average += (source - average) * weight, where `weight` is a scalar.
struct MovingAverage {
  enum Input : uint8_t { commit, source, weight };
  enum Output : uint8_t { average };

  static constexpr std::string_view kName = "MovingAverage";
  static constexpr BatchUse kBatchUse = BatchUse::outside_step;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

/// Writes rows[count, dim] into the ring buffer queue[size, dim] at `position`, and advances the
/// position.
struct Enqueue {
  enum Input : uint8_t { commit, rows };
  enum Output : uint8_t { queue, position };

  static constexpr std::string_view kName = "Enqueue";
  static constexpr BatchUse kBatchUse = BatchUse::outside_step;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

}  // namespace passl::op
