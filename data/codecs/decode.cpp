#include "data/codecs/decode.h"

#include <utility>

#include <fmt/core.h>

#include "data/codecs/codecs.h"
#include "data/codecs/dicom/dicom.h"
#include "data/codecs/npy.h"

namespace passl {
namespace {

using namespace std::string_view_literals;

Decoded decode_as_stored(std::string_view file, const Decoding& decoding, const Demand& demand,
                         Image& buffer) {
  if (file.empty()) throw BadImage("the file is empty");
  // This comes first, because a DICOM file's preamble may be that of a TIFF file.
  if (is_dicom(file) && decoding.version > 1) return decode_dicom(file, decoding, buffer);
  if (file.starts_with("\xFF\xD8")) return decode_jpeg(file, decoding, demand, buffer);
  if (file.starts_with("\x89PNG")) return decode_png(file, decoding, buffer);
  if (file.starts_with("GIF8") && decoding.version > 1) return decode_gif(file, buffer);
  if (file.starts_with("RIFF") && file.size() > 12 && file.substr(8, 4) == "WEBP")
    return decode_webp(file, decoding, buffer);
  if (is_tiff(file)) return decode_tiff(file, decoding, buffer);
  if (is_jpeg2000(file) && decoding.version > 1) return decode_jpeg2000(file, buffer);
  if (file.starts_with(kNpyMagic) && decoding.version > 1)
    return {Picture(NpyHeader(file).decode_image(file, buffer))};
  return decode_with_opencv(file, buffer);
}

}  // namespace

Size checked_size(int64_t height, int64_t width, PixelType type) {
  if (height < 1 || width < 1 || type.channels < 1) throw BadImage("its header gives it no pixels");
  if (type.channels > kMostChannels) {
    throw BadImage(
        fmt::format("it has {} channels, and the limit is {}", type.channels, kMostChannels));
  }
  if (height > kMostPixels / width ||
      height * width > kMostDecodedBytes / static_cast<int64_t>(type.bytes())) {
    throw BadImage(
        fmt::format("it is {} x {} pixels, and the limit is {} million, or 2 GB once decoded; "
                    "passl_data tile cuts it up",
                    width, height, kMostPixels / 1'000'000));
  }
  return {static_cast<int>(height), static_cast<int>(width)};
}

Size checked_sides(int64_t height, int64_t width) {
  if (std::min(height, width) < 1 || std::max(height, width) > kMostPixels)
    return checked_size(height, width, {});  // which refuses it
  return {static_cast<int>(height), static_cast<int>(width)};
}

void refuse_without_library(std::string_view format, std::string_view library) {
  throw BadImage(fmt::format("it is {}, and this program was built without {}", format, library));
}

int64_t number_at(std::string_view text, size_t offset, size_t bytes, std::endian order) {
  if (offset > text.size() || bytes > text.size() - offset) return 0;
  int64_t number = 0;
  for (size_t i = 0; i < bytes; ++i) {
    number = 256 * number +
             static_cast<uint8_t>(text[offset + (order == std::endian::big ? i : bytes - 1 - i)]);
  }
  return number;
}

Orientation orientation_numbered(int64_t number) {
  return number >= 1 && number <= 8 ? static_cast<Orientation>(number) : Orientation::upright;
}

Orientation orientation_in(const OrientationTags& tags, const Decoding& decoding) {
  constexpr int64_t kTag = 0x112;
  constexpr int64_t kLong = 4;
  const std::string_view exif = tags.exif.substr(tags.exif.starts_with("Exif\0\0"sv) ? 6 : 0);
  const auto number = [&](size_t at, size_t bytes) {
    return number_at(exif, at, bytes,
                     exif.starts_with("MM") ? std::endian::big : std::endian::little);
  };
  const int64_t directory = number(4, 4);
  for (int64_t entry = 0; entry < number(directory, 2); ++entry) {
    const int64_t at = directory + 2 + 12 * entry;
    const bool is_long = number(at + 2, 2) == kLong && decoding.version > 1;
    if (number(at, 2) == kTag) return orientation_numbered(number(at + 8, is_long ? 4 : 2));
  }
  for (const std::string_view key :
       {"tiff:Orientation=\"", "tiff:Orientation='", "tiff:Orientation>"}) {
    const size_t at = tags.xmp.find(key);
    if (at != std::string_view::npos && decoding.version > 1)
      return orientation_numbered(number_at(tags.xmp, at + key.size(), 1) - '0');
  }
  return Orientation::upright;
}

Picture decode_picture(std::string_view file, const Decoding& decoding, const Demand& demand,
                       Image& buffer) {
  const Decoded decoded = decode_as_stored(file, decoding, demand, buffer);
  if (decoded.orientation == Orientation::upright) return decoded.picture;
  thread_local Image turned;
  orient(decoded.picture.pixels, decoded.orientation, turned);
  std::swap(turned, buffer);
  return Picture(buffer.view());
}

}  // namespace passl
