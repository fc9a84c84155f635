#pragma once

#include <optional>

#include "data/codecs/decode.h"

/// From pixels as a file holds them to pixels as a network takes them.
namespace passl {

struct PixelFormat {
  int channels = kImageChannels;
  /// Floats from 0 to 1, and not bytes.
  bool is_deep = false;
  /// The 16-bit or float values that mean 0 and 1.
  std::optional<Interval> range{};
  /// In its place for floats, if they are on another scale than the 16-bit images.
  std::optional<Interval> float_range{};
  /// Whether transparent images are laid on a background, or just lose their alpha.
  bool blends_alpha = true;
  int reader_version = kReaderVersion;

  PixelType type() const { return {channels, is_deep ? Depth::f32 : Depth::u8}; }
};

/// The stored values of this whole image that mean 0 and 1. Where the format has no range for it,
/// integers get the bits that they need, and other floats must lie within 0 and 1. Throws BadImage.
Interval range_for(ImageView image, const PixelFormat& format);

/// Brings `part` of an image into the format. Grey is repeated, and colour becomes luma for a
/// single channel. Alpha is kept if the format has room for it, and otherwise blended or dropped.
/// Any other number of channels is a BadImage. Missing 16-bit and float values become 0. Returns a
/// view of `image` itself if it needs no change, and otherwise of `buffer`.
ImageView conform(ImageView image, Box part, const PixelFormat& format, Image& buffer);
inline ImageView conform(ImageView image, const PixelFormat& format, Image& buffer) {
  return conform(image, {0, 0, image.size}, format, buffer);
}

void copy_image(ImageView image, Image& output);

/// EXIF's numbers for how a stored image must be turned to stand upright.
enum class Orientation : uint8_t {
  upright = 1,
  mirror = 2,
  half_turn = 3,
  upside_down = 4,
  transpose = 5,
  clockwise = 6,
  transverse = 7,
  anticlockwise = 8,
};

void orient(ImageView image, Orientation orientation, Image& output);

}  // namespace passl
