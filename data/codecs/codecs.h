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
/// The size of a TIFF file's image, and whether `decode_tiff_part` can read it piece by piece.
struct TiffOutline {
  Size size;
  bool is_divisible = false;
  bool is_in_strips = false;  // so that a part costs as much as the whole width does
};
bool is_tiff(std::string_view file);
TiffOutline outline_of_tiff(std::string_view bytes);
/// Decodes only the strips or tiles that `part` touches. Only `part` must be within the limits.
ImageView decode_tiff_part(std::string_view bytes, Box part, Image& buffer);

/// Takes a JP2 file or a bare codestream. If there is a `part`, it decodes only that.
Decoded decode_jpeg2000(std::string_view file, Image& buffer, std::optional<Box> part = {});
bool is_jpeg2000(std::string_view file);
/// Reads the size from the header, without comparing it with the limits.
Size size_of_jpeg2000(std::string_view file);

/// The GIF and WebP decoders give the first frame of an animation.
Decoded decode_gif(std::string_view file, Image& buffer);
Decoded decode_webp(std::string_view file, const Decoding& decoding, Image& buffer);
/// Decodes BMP, PPM, PGM and any other format that OpenCV recognises.
Decoded decode_with_opencv(std::string_view file, Image& buffer);

/// Checks the size that a header claims against the limits in decode.h, before any memory is
/// allocated for it.
Size checked_size(int64_t height, int64_t width, PixelType type);

/// Checks only that each side can be counted, for an image that is read in parts.
Size checked_sides(int64_t height, int64_t width);

/// Refuses a file whose format needs a library that this build was made without.
[[noreturn]] void refuse_without_library(std::string_view format, std::string_view library);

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
