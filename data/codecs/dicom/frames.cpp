#ifdef PASSL_HAS_GDCM
#include "data/codecs/dicom/frames.h"

#include <algorithm>

#include "data/codecs/codecs.h"
#include "data/codecs/dicom/structure.h"
#include "data/inspect/levels.h"

namespace passl::dicom {
namespace {

constexpr Tag kSamplesPerPixel = 0x00280002;
constexpr Tag kPlanarConfiguration = 0x00280006;
constexpr Tag kNumberOfFrames = 0x00280008;
constexpr Tag kRows = 0x00280010;
constexpr Tag kColumns = 0x00280011;
constexpr Tag kBitsAllocated = 0x00280100;
constexpr Tag kBitsStored = 0x00280101;
constexpr Tag kFloatPixelData = 0x7FE00008;
constexpr Tag kPixelData = 0x7FE00010;
constexpr std::string_view kRunLengthSyntax = "1.2.840.10008.1.2.5";

[[noreturn]] void refuse_short_pixels() { throw BadImage("its pixels are cut short"); }

/// Drops the bits above the stored ones, which may hold an overlay, and extends the sign.
float stored_value(int64_t bits, const StoredFrame& frame) {
  const int64_t levels = int64_t{1} << static_cast<unsigned>(frame.bits);
  const auto value = static_cast<int64_t>(static_cast<uint64_t>(bits) % levels);
  return static_cast<float>(frame.is_signed && 2 * value >= levels ? value - levels : value);
}

}  // namespace

Frames::Frames(const Tags& tags)
    : tags_(tags),
      count_(static_cast<int64_t>(std::clamp(tags.decimal(kNumberOfFrames).value_or(1), 1.0, 1e9))),
      holds_floats_(!tags.bytes(kFloatPixelData).empty()),
      plain_(tags.bytes(holds_floats_ ? kFloatPixelData : kPixelData)),
      fragments_(tags.fragments(kPixelData)) {
  if (plain_.empty() && fragments_.empty()) throw BadImage("it is a DICOM file without pixels");
  form_.samples = static_cast<int>(std::max<int64_t>(1, tags.unsigned_short(kSamplesPerPixel)));
  form_.size = checked_size(tags.unsigned_short(kRows), tags.unsigned_short(kColumns),
                            {form_.samples, Depth::f32});
  form_.bits_allocated = static_cast<int>(tags.unsigned_short(kBitsAllocated));
  form_.is_rgb = tags.word(kPhotometricInterpretation) == "RGB";
  const int bits = form_.bits_allocated;
  if ((form_.samples != 1 && form_.samples != 3) || (holds_floats_ && bits != 32) ||
      (bits != 1 && bits != 8 && bits != 16 && bits != 32))
    throw BadImage("its pixels are not one or three samples of 1, 8, 16 or 32 bits");
  const int64_t most = plain_.empty()
                           ? std::ssize(fragments_)
                           : 8 * std::ssize(plain_) / bits / form_.size.height / form_.size.width;
  if (count_ > most) refuse_short_pixels();
}

std::string Frames::compressed(int64_t frame) const {
  if (std::ssize(fragments_) == count_) return std::string(fragments_[frame]);
  std::string bytes;
  int64_t current = -1;
  for (const std::string_view fragment : fragments_) {
    if (current < 0 || (count_ > 1 && begins_codestream(fragment))) ++current;
    if (current == frame) bytes += fragment;
  }
  return bytes;
}

void Frames::unpack(std::string_view bytes, size_t first, bool is_planar,
                    StoredFrame& frame) const {
  const size_t pixels = static_cast<size_t>(frame.size.height) * frame.size.width;
  const size_t count = pixels * frame.samples;
  if ((first + count) * form_.bits_allocated > 8 * bytes.size()) refuse_short_pixels();
  const size_t width = form_.bits_allocated / 8;
  // GDCM has put each 16-bit word of a big-endian file in order, but not the words of a longer
  // value.
  const bool swaps_words = width == 4 && !holds_floats_ && tags_.syntax() == kBigEndianSyntax;
  frame.values.resize(count);
  for (size_t i = 0; i < count; ++i) {
    const size_t at = first + i;
    int64_t bits = width > 0 ? number_at(bytes, at * width, width)
                             : static_cast<uint8_t>(bytes[at / 8]) / (1U << (at % 8));
    if (swaps_words) bits = std::rotl(static_cast<uint32_t>(bits), 16);
    frame.values[is_planar ? i % pixels * frame.samples + i / pixels : i] =
        holds_floats_ ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                      : stored_value(bits, frame);
  }
}

// Each pair of pixels is stored as its two lumas, and then the blue and the red that they share.
void Frames::unpack_half_chroma(int64_t index, StoredFrame& frame) const {
  StoredFrame pairs = frame;
  pairs.samples = 2;
  const size_t pixels = static_cast<size_t>(frame.size.height) * frame.size.width;
  if (frame.size.width % 2 != 0) refuse_short_pixels();
  unpack(plain_, 2 * pixels * index, /*is_planar=*/false, pairs);
  for (size_t i = 0; i < pixels; ++i) {
    const float* pair = &pairs.values[i / 2 * 4];
    frame.values.insert(frame.values.end(), {pair[i % 2], pair[2], pair[3]});
  }
}

StoredFrame Frames::decode(int64_t frame) const {
  const std::string_view colors = tags_.word(kPhotometricInterpretation);
  const int64_t bits = tags_.unsigned_short(kBitsStored);
  StoredFrame result{.size = form_.size,
                     .samples = form_.samples,
                     .bits = static_cast<int>(
                         bits > 0 && bits < form_.bits_allocated ? bits : form_.bits_allocated),
                     .is_signed = tags_.unsigned_short(kPixelRepresentation) == 1,
                     .is_ycbcr = form_.samples == 3 && colors.starts_with("YBR_FULL")};
  const size_t values = static_cast<size_t>(form_.size.height) * form_.size.width * form_.samples;
  if (!plain_.empty()) {
    const bool is_halved = result.is_ycbcr && colors == "YBR_FULL_422" &&
                           8 * plain_.size() < count_ * values * form_.bits_allocated;
    is_halved
        ? unpack_half_chroma(frame, result)
        : unpack(plain_, frame * values, tags_.unsigned_short(kPlanarConfiguration) == 1, result);
    return result;
  }
  const std::string bytes = compressed(frame);
  if (tags_.syntax() == kRunLengthSyntax) {
    unpack(decode_run_lengths(bytes, form_), 0, /*is_planar=*/true, result);
    return result;
  }
  if (!begins_codestream(bytes))
    throw BadImage("its pixels are damaged, or in a compression that is not read, such as video");
  Image image;
  if (decode_codestream(bytes, form_, image)) result.is_ycbcr = false;
  const ImageView view = image.view();
  if (result.bits < 8 && is_jpeg2000(bytes))  // whose decoder has stretched the values to 8 bits
    throw BadImage("it is JPEG 2000 with fewer than 8 bits; save it in another syntax");
  result.values.reserve(values);
  for (int y = 0; y < view.size.height; ++y) {
    for (size_t i = 0; i < values / view.size.height; ++i)
      result.values.push_back(stored_value(static_cast<int64_t>(value_in(view, y, i)), result));
  }
  return result;
}

}  // namespace passl::dicom
#endif
