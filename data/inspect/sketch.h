#pragma once

#include <array>

#include "data/image.h"

/// Tells by their pixels whether two images are the same picture, saved again, resized or slightly
/// cropped. A model's features cannot, since two pictures of one lawn are as close as those are.
namespace passl {

/// A small grey copy of a whole image, stretched to a square.
struct Sketch {
  static constexpr int kSide = 64;
  static constexpr int kOutlineSide = 8;

  explicit Sketch(ImageView image);

  /// Returns a far smaller copy without its mean, by which similar sketches can be searched for.
  std::vector<float> outline() const;

  std::array<uint8_t, size_t{kSide} * kSide> pixels{};
  float aspect = 1;  // the image's width over its height
};

/// Lays one sketch over the other at the scale and place where they agree best, and returns one
/// minus the correlation of their fine detail there. That is near 0 for the same picture, and near
/// 1 for unrelated ones. Either may lack up to a quarter of the other's width or height.
double mismatch(const Sketch& a, const Sketch& b);

}  // namespace passl
