#pragma once

#include "data/codecs/decode.h"
#include "data/codecs/pixels.h"

/// The decoders behind decode_picture. Each fills `buffer` as the file is stored.
namespace passl {

struct Decoded {
  Picture picture;
  Orientation orientation = Orientation::upright;  // any other comes with the whole picture
};

Decoded decode_jpeg(std::string_view file, const Decoding& decoding, const Demand& demand,
                    Image& buffer);
Decoded decode_png(std::string_view file, const Decoding& decoding, Image& buffer);
Decoded decode_tiff(std::string_view bytes, const Decoding& decoding, Image& buffer);
/// Of an animation, these two give the first frame.
Decoded decode_gif(std::string_view file, Image& buffer);
Decoded decode_webp(std::string_view file, const Decoding& decoding, Image& buffer);
/// BMP, PPM and PGM.
Decoded decode_with_opencv(std::string_view file, Image& buffer);

/// Holds a header's figures to the limits.
Size checked_size(int64_t height, int64_t width, PixelType type);

/// An unsigned number of `bytes` bytes; 0 if the text ends first.
int64_t number_at(std::string_view text, size_t offset, size_t bytes, bool is_big_endian);

/// What a file says of its orientation. Either text may be empty.
struct OrientationTags {
  std::string_view exif{};  // laid out like a TIFF file
  std::string_view xmp{};   // counts only if the EXIF block has no orientation
};

/// Upright if they say nothing sensible.
Orientation orientation_in(const OrientationTags& tags, const Decoding& decoding);
Orientation orientation_numbered(int64_t number);

}  // namespace passl
