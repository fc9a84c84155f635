// Decodes JPEG 2000 with OpenJPEG. OpenCV would refuse signed values and more than four bands, and
// would decode an image before its size could be checked.

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include <fmt/core.h>

#include "data/codecs/codecs.h"

#ifdef PASSL_HAS_OPENJPEG
#include <openjpeg.h>
#endif

namespace passl {
namespace {

constexpr std::string_view kCodestreamStart = "\xFF\x4F\xFF\x51";
constexpr std::string_view kJp2Start{"\0\0\0\x0CjP  ", 8};

/// Returns the codestream. In a JP2 file, that is the content of a box.
std::string_view codestream_of(std::string_view file) {
  while (!file.empty() && !file.starts_with(kCodestreamStart)) {
    const int64_t length = number_at(file, 0, 4, std::endian::big);
    const bool holds_it = file.size() > 16 && file.substr(4, 4) == "jp2c";
    const int64_t skipped = holds_it ? (length == 1 ? 16 : 8) : length;
    if (skipped < 8 || skipped > std::ssize(file)) break;
    file.remove_prefix(skipped);
  }
  if (!file.starts_with(kCodestreamStart)) throw BadImage("its JPEG 2000 header is damaged");
  return file;
}

/// The codestream's SIZ marker. OpenJPEG allocates for every tile and band that this claims, so it
/// is checked first.
struct CodestreamSizes {
  explicit CodestreamSizes(std::string_view file) {
    const std::string_view stream = codestream_of(file);
    const auto field = [&](size_t at) { return number_at(stream, at, 4, std::endian::big); };
    size = checked_sides(field(12) - field(20), field(8) - field(16));
    bands = static_cast<int>(number_at(stream, 40, 2, std::endian::big));
    checked_size(1, 1, {bands});
    constexpr double kLeastBytesOfTile = 14;
    const auto tiles_along = [](int side, int64_t tile) {
      return std::ceil(side / std::max(1.0, static_cast<double>(tile)));
    };
    if (tiles_along(size.width, field(24)) * tiles_along(size.height, field(28)) *
            (kLeastBytesOfTile + bands) >
        static_cast<double>(stream.size()))
      throw BadImage("it lacks most of its tiles");
  }

  Size size;
  int bands;
};

#ifdef PASSL_HAS_OPENJPEG

using OpenJpegImage = std::unique_ptr<opj_image_t, void (*)(opj_image_t*)>;

/// Presents bytes in memory to OpenJPEG.
struct OpenJpegInput {
  static OPJ_SIZE_T read(void* to, OPJ_SIZE_T wanted, void* handle) {
    auto& self = *static_cast<OpenJpegInput*>(handle);
    if (self.at >= self.bytes.size()) return static_cast<OPJ_SIZE_T>(-1);
    const size_t count = self.bytes.copy(static_cast<char*>(to), wanted, self.at);
    self.at += count;
    return count;
  }
  static OPJ_OFF_T skip(OPJ_OFF_T count, void* handle) {
    static_cast<OpenJpegInput*>(handle)->at += count;
    return count;
  }
  static OPJ_BOOL seek(OPJ_OFF_T offset, void* handle) {
    static_cast<OpenJpegInput*>(handle)->at = offset;
    return OPJ_TRUE;
  }

  std::string_view bytes;
  size_t at = 0;
};

OpenJpegImage decode_planes(std::string_view file, Box part) {
  OpenJpegInput input{file};
  const std::unique_ptr<opj_stream_t, void (*)(opj_stream_t*)> stream(
      opj_stream_create(size_t{1} << 16U, OPJ_TRUE), opj_stream_destroy);
  opj_stream_set_user_data(stream.get(), &input, nullptr);
  opj_stream_set_user_data_length(stream.get(), file.size());
  opj_stream_set_read_function(stream.get(), OpenJpegInput::read);
  opj_stream_set_skip_function(stream.get(), OpenJpegInput::skip);
  opj_stream_set_seek_function(stream.get(), OpenJpegInput::seek);

  std::string problem;
  const std::unique_ptr<opj_codec_t, void (*)(opj_codec_t*)> codec(
      opj_create_decompress(file.starts_with(kJp2Start) ? OPJ_CODEC_JP2 : OPJ_CODEC_J2K),
      opj_destroy_codec);
  const auto keep_first = [](const char* message, void* to) {
    auto& text = *static_cast<std::string*>(to);
    if (text.empty()) text = message;
  };
  opj_set_error_handler(codec.get(), keep_first, &problem);
  const auto check = [&](OPJ_BOOL succeeded) {
    if (succeeded == OPJ_FALSE)
      throw BadImage("OpenJPEG refused it: " + problem.substr(0, problem.find('\n')));
  };
  opj_dparameters_t settings;
  opj_set_default_decoder_parameters(&settings);
  check(opj_setup_decoder(codec.get(), &settings));
  opj_image_t* header = nullptr;
  const OPJ_BOOL has_header = opj_read_header(stream.get(), codec.get(), &header);
  OpenJpegImage image(header, opj_image_destroy);
  check(has_header);
  const auto left = static_cast<OPJ_INT32>(image->x0 + part.left);
  const auto top = static_cast<OPJ_INT32>(image->y0 + part.top);
  check(opj_set_decode_area(codec.get(), header, left, top, left + part.size.width,
                            top + part.size.height));
  check(opj_decode(codec.get(), stream.get(), header));
  return image;
}

PixelType type_of(std::span<const opj_image_comp_t> planes) {
  PixelType type{static_cast<int>(planes.size()), Depth::u8,
                 planes.size() > 1 && planes.back().alpha != 0};
  for (const opj_image_comp_t& plane : planes) {
    if (plane.data == nullptr || plane.w == 0 || plane.h == 0) throw BadImage("it lacks a band");
    const Depth own = plane.sgnd != 0 || plane.prec > 16 ? Depth::f32
                      : plane.prec > 8                   ? Depth::u16
                                                         : Depth::u8;
    type.depth = std::max(type.depth, own);
  }
  return type;
}

/// Copies a plane into one channel. A subsampled plane's values are repeated.
template <class T>
void interleave(const opj_image_comp_t& plane, size_t channel, Image& output) {
  const ImageView view = output.view();
  const int64_t white = std::is_same_v<T, uint8_t> ? (1 << plane.prec) - 1 : 255;
  for (int y = 0; y < view.size.height; ++y) {
    const OPJ_INT32* in = plane.data + size_t{std::min(y / plane.dy, plane.h - 1)} * plane.w;
    const std::span<T> out = output.row<T>(y);
    for (size_t x = 0; x < static_cast<size_t>(view.size.width); ++x) {
      const int64_t value = in[std::min<size_t>(plane.dx == 1 ? x : x / plane.dx, plane.w - 1)];
      out[x * view.type.channels + channel] =
          static_cast<T>(white == 255 ? value : value * 255 / white);
    }
  }
}

#endif

}  // namespace

bool is_jpeg2000(std::string_view file) {
  return file.starts_with(kCodestreamStart) || file.starts_with(kJp2Start);
}

Size size_of_jpeg2000(std::string_view file) { return CodestreamSizes(file).size; }

#ifdef PASSL_HAS_OPENJPEG
Decoded decode_jpeg2000(std::string_view file, Image& buffer, std::optional<Box> part) {
  const CodestreamSizes sizes(file);
  const Box box = part.value_or(Box{0, 0, sizes.size});
  checked_size(box.size.height, box.size.width, {sizes.bands, Depth::f32});  // as OpenJPEG holds it
  const OpenJpegImage image = decode_planes(file, box);
  const std::span<const opj_image_comp_t> planes(image->comps, image->numcomps);
  const PixelType type = type_of(planes);
  const bool is_ycbcr = image->color_space == OPJ_CLRSPC_SYCC && planes.size() == 3;
  if (image->color_space == OPJ_CLRSPC_CMYK || image->color_space == OPJ_CLRSPC_EYCC ||
      (is_ycbcr && type.depth != Depth::u8))
    throw BadImage("its colour space is not read; save it as RGB");
  buffer.reshape(checked_size(box.size.height, box.size.width, type), type);
  const auto copy = type.depth == Depth::u8    ? interleave<uint8_t>
                    : type.depth == Depth::u16 ? interleave<uint16_t>
                                               : interleave<float>;
  for (size_t channel = 0; channel < planes.size(); ++channel)
    copy(planes[channel], channel, buffer);
  if (is_ycbcr) ycbcr_to_rgb(buffer);
  return {Picture(buffer.view())};
}
#else
Decoded decode_jpeg2000(std::string_view /*file*/, Image& /*buffer*/, std::optional<Box> /*part*/) {
  refuse_without_library("JPEG 2000", "OpenJPEG");
}
#endif

}  // namespace passl
