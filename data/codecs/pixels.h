#pragma once

#include <optional>

#include "data/codecs/decode.h"

/// Converts pixels from the form in which a file holds them to the form that a network takes.
namespace passl {

/// The pixels that a network takes, and how stored values are mapped to them.
struct PixelFormat {
  int channels = kImageChannels;
  /// Whether values are floats from 0 to 1, and not bytes.
  bool is_deep = false;
  /// The stored 16-bit or float values that map to 0 and 1.
  std::optional<Interval> range{};
  /// This replaces `range` for float images, if they are on another scale than the 16-bit ones.
  std::optional<Interval> float_range{};
  /// Whether transparent images are laid on a background, or just lose their alpha.
  bool blends_alpha = true;
  int reader_version = kReaderVersion;

  PixelType type() const { return {channels, is_deep ? Depth::f32 : Depth::u8}; }
  /// Whether floats are expected between 0 and 1, and not in units of their own.
  bool expects_unit_floats() const {
    const std::optional<Interval>& own = float_range ? float_range : range;
    return !own || (own->low >= 0 && own->high <= 1);
  }
};

/// Returns the stored values that map to 0 and 1 in this image, which must be whole. If the format
/// has no range, whole numbers are scaled by the bits that they need, and other floats must lie
/// between 0 and 1. Throws BadImage.
Interval range_for(ImageView image, const PixelFormat& format);

/// Converts `part` of an image to the format. Grey is repeated for three channels, and colour
/// becomes luma for one. Alpha is kept if the format has a channel for it, and is otherwise blended
/// or dropped. Any other number of channels throws BadImage. Missing 16-bit and float values become
/// 0. The result is a view of `image` if that needs no change, and otherwise a view of `buffer`.
ImageView conform(ImageView image, Box part, const PixelFormat& format, Image& buffer);
inline ImageView conform(ImageView image, const PixelFormat& format, Image& buffer) {
  return conform(image, {0, 0, image.size}, format, buffer);
}

void copy_image(ImageView image, Image& output);

/// Converts three channels of bytes from full-range YCbCr, as JPEG defines it, in place.
void ycbcr_to_rgb(Image& image);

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

/// Writes the image flipped or turned as `orientation` says.
void orient(ImageView image, Orientation orientation, Image& output);

}  // namespace passl
