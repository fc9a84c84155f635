#pragma once

#include <bit>

#include "data/codecs/decode.h"
#include "data/codecs/pixels.h"

/// The decoder for each format, which `decode_picture` chooses among. Each fills `buffer` with the
/// pixels in the orientation in which they are stored, and throws BadImage.
namespace passl {

struct Decoded {
  Picture picture;
  /// The turn that is still to be applied. Unless it is `upright`, `picture` is the whole image.
  Orientation orientation = Orientation::upright;
};

Decoded decode_jpeg(std::string_view file, const Decoding& decoding, const Demand& demand,
                    Image& buffer);
Decoded decode_png(std::string_view file, const Decoding& decoding, Image& buffer);
Decoded decode_tiff(std::string_view bytes, const Decoding& decoding, Image& buffer);
/// The GIF and WebP decoders give the first frame of an animation.
Decoded decode_gif(std::string_view file, Image& buffer);
Decoded decode_webp(std::string_view file, const Decoding& decoding, Image& buffer);
/// Decodes BMP, PPM, PGM and any other format that OpenCV recognises.
Decoded decode_with_opencv(std::string_view file, Image& buffer);

/// Checks the size that a header claims against the limits in decode.h, before any memory is
/// allocated for it.
Size checked_size(int64_t height, int64_t width, PixelType type);

/// Reads an unsigned number of `bytes` bytes at `offset`. Returns 0 if the text ends first.
int64_t number_at(std::string_view text, size_t offset, size_t bytes,
                  std::endian order = std::endian::little);

/// The metadata in which a file may give its orientation. Either text may be empty.
struct OrientationTags {
  std::string_view exif{};  // laid out like a TIFF file
  std::string_view xmp{};   // counts only if the EXIF block has no orientation
};

/// Returns `upright` if the tags give no valid orientation.
Orientation orientation_in(const OrientationTags& tags, const Decoding& decoding);
Orientation orientation_numbered(int64_t number);

}  // namespace passl
