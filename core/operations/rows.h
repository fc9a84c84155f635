#pragma once

// Operations that copy whole rows. Here a row is one item of a tensor's first dimension, such as
// an image.

#include <cstdint>
#include <vector>

#include "core/operations/operation.h"

namespace passl::op {

/// x -> y, of the same shape. Moves image i into batch-norm group i mod `groups`, and keeps the
/// order within each group. `inverse` undoes that.
struct Regroup {
  int64_t groups = 1;
  bool inverse = false;

  static constexpr std::string_view kName = "Regroup";
  static constexpr BatchUse kBatchUse = BatchUse::moves_images;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

/// x -> y. Row i of y is row `rows[i]` of x.
struct GatherRows {
  std::vector<int64_t> rows;

  static constexpr std::string_view kName = "GatherRows";
  static constexpr BatchUse kBatchUse = BatchUse::outside_step;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

/// x, first -> y. Copies consecutive rows out of a larger x (`read`) or into a larger y (`write`),
/// starting at the row that the scalar `first` names. The other rows of a larger y are unchanged.
struct MoveRows {
  enum Way : uint8_t { read, write };
  Way way = read;

  static constexpr std::string_view kName = "MoveRows";
  static constexpr BatchUse kBatchUse = BatchUse::outside_step;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

}  // namespace passl::op
