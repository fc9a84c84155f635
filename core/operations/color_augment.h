#pragma once

// The colour augmentations that the loader can leave to the device.

#include <cstdint>

#include "core/operations/operation.h"

namespace passl::op {

/// x[N, H, W, 3], settings[N, columns] -> y[N, H, W, 3], where x and y are RGB bytes. Each image
/// has one row of `settings`, and this operation reads its columns from `column` up to `end()`.
/// Values are rounded to bytes once, at the end.
struct ColorAugment {
  /// What the operation does, and so what its columns of `settings` hold.
  enum Kind : uint8_t {
    colors,  // kEdits pairs of an Edit and its amount, applied in order; one at most is a contrast
    blur,    // a Gaussian's deviation and radius; borders are reflected, and radius 0 copies
  };
  /// The edits follow torchvision's adjust_* functions. `solarize` inverts the values that are at
  /// least its amount.
  enum Edit : uint8_t { none, brightness, contrast, saturation, hue, solarize };
  static constexpr int64_t kEdits = 4;

  Kind kind = colors;
  int64_t column = 0;

  constexpr int64_t end() const { return column + (kind == colors ? 2 * kEdits : 2); }

  static constexpr std::string_view kName = "ColorAugment";
  static constexpr BatchUse kBatchUse = BatchUse::per_image;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array kInPlace{InPlace{.input = 0, .output = 0}};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

}  // namespace passl::op
