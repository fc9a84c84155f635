// Decodes PNG files with libpng.

#include <bit>
#include <cstring>

#include <png.h>

#include "data/codecs/codecs.h"

namespace passl {
namespace {

class Reader {
 public:
  Reader(std::string_view file, bool may_lack_end)
      : png(png_create_read_struct(
            PNG_LIBPNG_VER_STRING, nullptr,
            [](png_structp /*png*/, const char* text) { throw BadImage(text); },
            [](png_structp /*png*/, const char* /*warning*/) {})),
        info(png_create_info_struct(png)),
        rest_(file),
        may_lack_end_(may_lack_end) {
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // checked_size applies our limits
    png_set_read_fn(png, this, [](png_structp self, png_bytep to, size_t count) {
      static_cast<Reader*>(png_get_io_ptr(self))->read(to, count);
    });
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { png_destroy_read_struct(&png, &info, nullptr); }

  png_structp png;
  png_infop info;

 private:
  /// Gives libpng the next bytes. If the file ends before or within its empty IEND chunk, this
  /// supplies that chunk. libpng still reports pixels that are missing.
  void read(png_bytep to, size_t count) {
    constexpr std::string_view kEnd{"\0\0\0\0IEND\xAE\x42\x60\x82", 12};
    const bool is_at_chunk = (png_get_io_state(png) & PNG_IO_CHUNK_HDR) != 0;
    if (may_lack_end_ && is_at_chunk && kEnd.starts_with(rest_)) rest_ = kEnd;
    if (count > rest_.size()) throw BadImage("the PNG data is cut short");
    std::memcpy(to, rest_.data(), count);
    rest_.remove_prefix(count);
  }

  std::string_view rest_;
  bool may_lack_end_;
};

OrientationTags tags_of(const Reader& reader) {
  png_uint_32 length = 0;
  png_bytep exif = nullptr;
  png_get_eXIf_1(reader.png, reader.info, &length, &exif);
  OrientationTags tags{{reinterpret_cast<const char*>(exif), length}};
  png_textp texts = nullptr;
  const int count = png_get_text(reader.png, reader.info, &texts, nullptr);
  for (const png_text& text : std::span(texts, count)) {
    if (std::string_view(text.key) == "XML:com.adobe.xmp") tags.xmp = text.text;
  }
  return tags;
}

}  // namespace

Decoded decode_png(std::string_view file, const Decoding& decoding, Image& buffer) {
  Reader reader(file, decoding.version > 1);
  png_structp png = reader.png;
  png_infop info = reader.info;
  png_read_info(png, info);
  checked_size(png_get_image_height(png, info), png_get_image_width(png, info), {1});
  png_set_expand(png);  // expands palettes, and depths of under eight bits
  if constexpr (std::endian::native == std::endian::little) png_set_swap(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);

  const PixelType type{png_get_channels(png, info),
                       png_get_bit_depth(png, info) == 16 ? Depth::u16 : Depth::u8,
                       (png_get_color_type(png, info) & PNG_COLOR_MASK_ALPHA) != 0};
  const Size size =
      checked_size(png_get_image_height(png, info), png_get_image_width(png, info), type);
  buffer.reshape(size, type);
  for (int pass = 0; pass < passes; ++pass) {
    for (int y = 0; y < size.height; ++y) png_read_row(png, buffer.row(y).data(), nullptr);
  }
  png_read_end(png, info);
  return {Picture(buffer.view()), orientation_in(tags_of(reader), decoding)};
}

}  // namespace passl
