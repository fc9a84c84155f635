#pragma once

// The operation that turns pixels into a backbone's input.

#include <cstdint>
#include <vector>

#include "core/operations/operation.h"

namespace passl::op {

/// x[N, H, W, C] -> y[N, H, W, C] = (x - mean) / deviation, with one mean and deviation for each
/// channel. x is in the master type, or is bytes that stand for x / 255.
struct Standardize {
  std::vector<double> mean;
  std::vector<double> deviation;

  static constexpr std::string_view kName = "Standardize";
  static constexpr BatchUse kBatchUse = BatchUse::per_image;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

}  // namespace passl::op
