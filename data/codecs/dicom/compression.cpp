#ifdef PASSL_HAS_GDCM
#include "data/codecs/dicom/compression.h"

#include <algorithm>
#include <array>

#ifdef PASSL_HAS_CHARLS
#include <charls/charls.h>
#endif

#include "data/codecs/codecs.h"
#include "data/codecs/dicom/deep_jpeg.h"

namespace passl::dicom {
namespace {

using namespace std::string_view_literals;

[[noreturn]] void refuse_compressed() { throw BadImage("its compressed pixels are damaged"); }

void check_matches(const FrameForm& form, Size size, int64_t samples) {
  if (size != form.size || samples != form.samples)
    throw BadImage("its compressed pixels have another size than its tags say");
}

/// The frame header of a JPEG or JPEG-LS stream.
struct JpegFrame {
  enum Process : uint8_t {
    baseline = 0xC0,
    extended = 0xC1,
    progressive = 0xC2,
    lossless = 0xC3,
    ls = 0xF7
  };

  explicit JpegFrame(std::string_view stream) {
    const auto field = [&](size_t at, size_t bytes) {
      return static_cast<int>(number_at(stream, at, bytes, std::endian::big));
    };
    size_t at = 2;
    for (;; at += field(at + 1, 1) == 0xFF ? 1 : 2 + field(at + 2, 2)) {
      if (field(at, 1) != 0xFF) refuse_compressed();
      process = field(at + 1, 1);
      if ((process >= baseline && process <= lossless) || process == ls) break;
    }
    bits = field(at + 4, 1);
    size = {field(at + 5, 2), field(at + 7, 2)};
    samples = field(at + 9, 1);
    if (bits < 2 || bits > 16) refuse_compressed();
  }

  PixelType type() const { return {samples, bits > 8 ? Depth::u16 : Depth::u8}; }

  int process = 0;
  int bits = 0;
  Size size;
  int samples = 0;
};

#ifdef PASSL_HAS_CHARLS
void decode_jpeg_ls(std::string_view stream, const JpegFrame& frame, Image& output) try {
  charls::jpegls_decoder decoder;
  decoder.source(stream.data(), stream.size()).read_header();
  output.reshape(frame.size, frame.type());
  const size_t bytes = output.view().bytes();
  if (decoder.destination_size() != bytes) refuse_compressed();
  const bool is_planar = decoder.interleave_mode() == charls::interleave_mode::none;
  std::vector<uint8_t> stored(bytes);
  decoder.decode(stored.data(), bytes);
  const auto width = static_cast<size_t>(frame.type().depth);
  const size_t planes = is_planar ? frame.samples : 1;
  uint8_t* out = output.row(0).data();
  for (size_t at = 0; at < bytes / planes; at += width) {
    for (size_t plane = 0; plane < planes; ++plane)
      out = std::copy_n(&stored[plane * (bytes / planes) + at], width, out);
  }
} catch (const charls::jpegls_error&) {
  refuse_compressed();
}
#else
void decode_jpeg_ls(std::string_view /*stream*/, const JpegFrame& /*frame*/, Image& /*output*/) {
  refuse_without_library("JPEG-LS", "CharLS");
}
#endif

}  // namespace

bool begins_codestream(std::string_view fragment) {
  return fragment.starts_with("\xFF\xD8\xFF") || is_jpeg2000(fragment);
}

// Each byte of each sample has a segment of its own in the PackBits code, the highest byte first.
std::string decode_run_lengths(std::string_view frame, const FrameForm& form) {
  const size_t width = form.bits_allocated / 8;
  const size_t pixels = static_cast<size_t>(form.size.height) * form.size.width;
  const size_t segments = width * form.samples;
  constexpr size_t kBestRatio = 64;
  if (segments == 0 || std::cmp_not_equal(number_at(frame, 0, 4), segments) ||
      segments * pixels > kBestRatio * frame.size())
    refuse_compressed();
  std::string plain(segments * pixels, '\0');
  for (size_t segment = 0; segment < segments; ++segment) {
    size_t at = number_at(frame, 4 + 4 * segment, 4);
    const size_t end = segment + 1 < segments ? number_at(frame, 8 + 4 * segment, 4) : frame.size();
    const auto next = [&] {
      if (at >= std::min(end, frame.size())) refuse_compressed();
      return frame[at++];
    };
    char* out = &plain[segment / width * pixels * width + width - 1 - segment % width];
    for (size_t done = 0; done < pixels;) {
      const int code = static_cast<uint8_t>(next());
      if (code == 128) continue;
      const char repeated = code > 128 ? next() : '\0';
      for (int left = code > 128 ? 257 - code : code + 1; left > 0 && done < pixels; --left)
        out[width * done++] = code > 128 ? repeated : next();
    }
  }
  return plain;
}

bool decode_codestream(std::string_view frame, const FrameForm& form, Image& output) {
  if (is_jpeg2000(frame)) {
    check_matches(form, size_of_jpeg2000(frame), form.samples);
    check_matches(form, form.size, decode_jpeg2000(frame, output).picture.pixels.type.channels);
    return false;
  }
  const JpegFrame header(frame);
  check_matches(form, header.size, header.samples);
  if (header.process == JpegFrame::ls) return decode_jpeg_ls(frame, header, output), false;
  if (header.process == JpegFrame::lossless || header.bits > 8) {
    output.reshape(form.size, {form.samples, Depth::u16});
    if (!(header.process == JpegFrame::lossless ? decode_lossless_jpeg : decode_12_bit_jpeg)(
            frame, output))
      refuse_compressed();
    return false;
  }
  // libjpeg takes three samples for YCbCr, unless a marker such as this one of Adobe's says RGB.
  std::string marked(frame);
  if (form.is_rgb)
    marked.insert(2,
                  "\xFF\xEE\0\x0E"
                  "Adobe\0\x64\0\0\0\0\0"sv);
  Image decoded;
  Image converted;
  const ImageView pixels = decode_jpeg(marked, {}, {}, decoded).picture.pixels;
  copy_image(conform(pixels, {.channels = form.samples}, converted), output);
  return true;
}

}  // namespace passl::dicom
#endif
