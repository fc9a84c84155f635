// Decodes WebP files with libwebp.

#include <memory>

#include <webp/decode.h>
#include <webp/demux.h>

#include "data/codecs/codecs.h"

namespace passl {
namespace {

/// Returns the content of a RIFF chunk, or "" if there is no such chunk.
std::string_view webp_chunk(std::string_view file, std::string_view name) {
  const auto length = [&](size_t at) { return number_at(file, at + 4, 4); };
  for (size_t at = 12; at + 8 <= file.size(); at += 8 + (length(at) + 1) / 2 * 2) {
    if (file.substr(at, 4) == name) return file.substr(at + 8, length(at));
  }
  return {};
}

bool decode_first_frame(const WebPData& data, Image& buffer) {
  const std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> decoder(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  uint8_t* canvas = nullptr;
  int milliseconds = 0;
  if (!decoder || WebPAnimDecoderGetNext(decoder.get(), &canvas, &milliseconds) == 0) return false;
  std::copy_n(canvas, buffer.view().bytes(), buffer.row(0).data());
  return true;
}

}  // namespace

Decoded decode_webp(std::string_view file, const Decoding& decoding, Image& buffer) {
  if (number_at(file, 4, 4) + 8 > std::ssize(file)) throw BadImage("the WebP data is cut short");
  const WebPData data{reinterpret_cast<const uint8_t*>(file.data()), file.size()};
  WebPBitstreamFeatures features{};
  // Only the VP8X chunk can claim a size over our limit. Without it, each side has at most 14 bits.
  const std::string_view canvas = webp_chunk(file, "VP8X");
  checked_size(1 + number_at(canvas, 7, 3), 1 + number_at(canvas, 4, 3), {4});
  bool is_sound = WebPGetFeatures(data.bytes, data.size, &features) == VP8_STATUS_OK;
  if (is_sound) {
    const bool has_alpha = features.has_alpha != 0 || features.has_animation != 0;
    const PixelType type{has_alpha ? 4 : 3, Depth::u8, has_alpha};
    buffer.reshape(checked_size(features.height, features.width, type), type);
    const auto decode_into = has_alpha ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
    is_sound = features.has_animation != 0
                   ? decoding.version > 1 && decode_first_frame(data, buffer)
                   : decode_into(data.bytes, data.size, buffer.row(0).data(), buffer.view().bytes(),
                                 static_cast<int>(buffer.view().stride)) != nullptr;
  }
  if (!is_sound) throw BadImage("the WebP data is damaged");
  return {Picture(buffer.view()),
          orientation_in({webp_chunk(file, "EXIF"), webp_chunk(file, "XMP ")}, decoding)};
}

}  // namespace passl
