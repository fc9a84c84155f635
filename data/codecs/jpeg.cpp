// Decodes JPEG files with libjpeg-turbo, which can skip the rows and columns that no crop needs.

#include <algorithm>
#include <array>
#include <cstdio>

#include <jpeglib.h>
// This must come after jpeglib.h, because it depends on the library's configuration.
#include <jerror.h>

#include "data/codecs/codecs.h"

namespace passl {
namespace {

[[noreturn]] void cut_short() { throw BadImage("the JPEG data is cut short"); }

// It is as safe to throw through libjpeg's frames as to use its usual longjmp: all that it
// allocates is in pools, which the Decompressor frees.
[[noreturn]] void refuse(j_common_ptr codec) {
  if (*static_cast<bool*>(codec->client_data)) cut_short();
  std::array<char, JMSG_LENGTH_MAX> text{};
  codec->err->format_message(codec, text.data());
  throw BadImage(text.data());
}

/// Turns the warnings that mean lost data into errors, since libjpeg would just paint the rest of
/// the image grey. At the end of the file libjpeg makes up an end marker. That is harmless unless a
/// scan then runs into it.
void on_warning(j_common_ptr codec, int level) {
  const int code = codec->err->msg_code;
  if (level >= 0) return;
  bool& has_ended = *static_cast<bool*>(codec->client_data);
  has_ended |= code == JWRN_JPEG_EOF;
  if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC)
    has_ended ? cut_short() : refuse(codec);
}

class Decompressor {
 public:
  Decompressor() {
    codec.err = jpeg_std_error(&errors_);
    errors_.error_exit = refuse;
    errors_.emit_message = on_warning;
    codec.client_data = &has_ended;
    jpeg_create_decompress(&codec);
    jpeg_save_markers(&codec, JPEG_APP0 + 1, 0xFFFF);
  }
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  ~Decompressor() { jpeg_destroy_decompress(&codec); }

  jpeg_decompress_struct codec{};
  bool has_ended = false;  // whether the file ended without an end marker

 private:
  jpeg_error_mgr errors_{};
};

OrientationTags tags_of(const jpeg_decompress_struct& codec) {
  OrientationTags tags;
  for (const auto* marker = codec.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (tags.exif.empty() && data.starts_with("Exif")) tags.exif = data;
    if (data.starts_with("http://ns.adobe.com/xap/")) tags.xmp = data;
  }
  return tags;
}

/// Whether a file that ended between scans could lack later ones. With arithmetic coding it always
/// could, because libjpeg does not report even a cut scan.
bool may_lack_data(jpeg_decompress_struct& codec) {
  if (codec.arith_code != 0) return true;
  if (codec.progressive_mode == 0)
    return jpeg_has_multiple_scans(&codec) != 0 && codec.input_scan_number < codec.num_components;
  return std::ranges::any_of(std::span(codec.coef_bits[0], DCTSIZE2 * codec.num_components),
                             [](int missing_bits) { return missing_bits != 0; });
}

/// Converts the image in place. The inks are taken to be stored inverted, as Photoshop writes them
/// and Pillow assumes.
ImageView cmyk_to_rgb(Image& image) {
  const Size size = image.view().size;
  uint8_t* const pixels = image.row(0).data();
  for (size_t i = 0; i < static_cast<size_t>(size.height) * size.width; ++i) {
    const unsigned white = pixels[4 * i + 3];
    for (size_t c = 0; c < 3; ++c) pixels[3 * i + c] = (pixels[4 * i + c] * white + 127) / 255;
  }
  image.reshape(size);
  return image.view();
}

}  // namespace

Decoded decode_jpeg(std::string_view file, const Decoding& decoding, const Demand& demand,
                    Image& buffer) {
  // Each file gets a new decompressor, because libjpeg would otherwise decode a file that lacks its
  // tables with those of the previous file.
  Decompressor decompressor;
  jpeg_decompress_struct& codec = decompressor.codec;
  jpeg_mem_src(&codec, reinterpret_cast<const unsigned char*>(file.data()), file.size());
  jpeg_read_header(&codec, TRUE);
  checked_size(codec.image_height, codec.image_width, {codec.num_components});
  const Orientation orientation = orientation_in(tags_of(codec), decoding);
  const auto shorter = static_cast<int>(std::min(codec.image_height, codec.image_width));
  while (decoding.reduce_to > 0 && codec.scale_denom < 8 &&
         shorter / static_cast<int>(2 * codec.scale_denom) >= decoding.reduce_to) {
    codec.scale_denom *= 2;
  }
  jpeg_start_decompress(&codec);

  const Size size{static_cast<int>(codec.output_height), static_cast<int>(codec.output_width)};
  const Box box = demand && orientation == Orientation::upright ? demand(size) : Box{0, 0, size};
  // Chroma is interpolated from neighbouring columns, so without a margin the edge of a crop would
  // differ from a full decode.
  constexpr int kMargin = 8;
  JDIMENSION left = std::max(0, box.left - kMargin);
  JDIMENSION width = std::min(size.width, box.right() + kMargin) - left;
  jpeg_crop_scanline(&codec, &left, &width);
  buffer.reshape({box.size.height, static_cast<int>(width)}, {codec.output_components});

  jpeg_skip_scanlines(&codec, box.top);
  for (int y = 0; y < box.size.height;) {
    std::array<JSAMPROW, 4> rows{};
    const int count = std::min<int>(rows.size(), box.size.height - y);
    for (int i = 0; i < count; ++i) rows[i] = buffer.row(y + i).data();
    y += static_cast<int>(jpeg_read_scanlines(&codec, rows.data(), count));
  }
  // The rest is read too, so that whether a file is damaged does not depend on the crop.
  if (box.bottom() < size.height) {
    thread_local Image last_row;
    last_row.reshape({1, static_cast<int>(width)}, {codec.output_components});
    JSAMPROW row = last_row.row(0).data();
    jpeg_skip_scanlines(&codec, size.height - 1 - box.bottom());
    jpeg_read_scanlines(&codec, &row, 1);
  }
  if (decompressor.has_ended && (decoding.version == 1 || may_lack_data(codec))) cut_short();
  const ImageView pixels = codec.out_color_space == JCS_CMYK ? cmyk_to_rgb(buffer) : buffer.view();
  return {{pixels, size, box.top, static_cast<int>(left)}, orientation};
}

}  // namespace passl
