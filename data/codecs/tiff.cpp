// Decodes TIFF files with libtiff. OpenCV would refuse files with many bands, and would silently
// misread planar RGB and files with two or four 16-bit bands.

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <cstring>

#include <fmt/core.h>

#include "core/graph/float16.h"
#include "data/codecs/codecs.h"
#include "data/codecs/tiff_stack.h"

namespace passl {
namespace {

template <class T>
float load(const uint8_t* row, size_t index) {
  T value;
  std::memcpy(&value, row + index * sizeof value, sizeof value);
  if constexpr (std::is_same_v<T, Float16>) {
    return to_float(value);
  } else {
    return static_cast<float>(value);
  }
}

/// Returns a function that reads the value at an index of one of this page's rows.
std::function<float(const uint8_t*, size_t)> loader_for(const TiffPage& page) {
  const int bits = page.bits;
  if (page.format == SAMPLEFORMAT_IEEEFP) {
    if (bits == 16) return load<Float16>;
    if (bits == 32 || bits == 64) return bits == 32 ? load<float> : load<double>;
  } else if (page.format == SAMPLEFORMAT_INT) {
    if (bits == 8 || bits == 16) return bits == 8 ? load<int8_t> : load<int16_t>;
    if (bits == 32) return load<int32_t>;
  } else if (page.format == SAMPLEFORMAT_UINT || page.format == SAMPLEFORMAT_VOID) {
    if (bits == 8 || bits == 16) return bits == 8 ? load<uint8_t> : load<uint16_t>;
    if (bits == 32) return load<uint32_t>;
    if (bits < 16) {
      return [bits](const uint8_t* row, size_t index) {
        unsigned value = 0;
        for (size_t bit = index * bits; bit < (index + 1) * bits; ++bit) {
          value = 2 * value + ((row[bit / 8] >> (7 - bit % 8)) & 1U);
        }
        return static_cast<float>(value);
      };
    }
  }
  throw BadImage(
      fmt::format("its samples have {} bits in TIFF's format {}; save it as 8 or 16-bit "
                  "integers or 32-bit floats",
                  bits, page.format));
}

/// A strip or a tile.
struct Segment {
  Box box;  // within the page
  int plane;
  uint32_t index;
  bool is_absent;  // GDAL's SPARSE_OK leaves out a segment that holds no data
};

Box intersection(Box a, Box b) {
  const int top = std::max(a.top, b.top);
  const int left = std::max(a.left, b.left);
  return {
      top, left, {std::min(a.bottom(), b.bottom()) - top, std::min(a.right(), b.right()) - left}};
}

/// Returns the segments that hold some of `part`.
std::vector<Segment> segments_of(const TiffFile& file, const TiffPage& page, Box part) {
  TIFF* tiff = file.get();
  const bool is_tiled = TIFFIsTiled(tiff) != 0;
  const Size size =
      is_tiled
          ? checked_size(file.field<uint32_t>(TIFFTAG_TILELENGTH),
                         file.field<uint32_t>(TIFFTAG_TILEWIDTH), {page.samples, page.depth()})
          : checked_size(std::min<int64_t>(file.field<uint32_t>(TIFFTAG_ROWSPERSTRIP), page.height),
                         page.width, {page.samples});
  std::vector<Segment> segments;
  for (int plane = 0; plane < (file.is_planar() ? page.samples : 1); ++plane) {
    for (int top = part.top - part.top % size.height; top < part.bottom(); top += size.height) {
      for (int left = part.left - part.left % size.width; left < part.right(); left += size.width) {
        const uint32_t index = is_tiled ? TIFFComputeTile(tiff, left, top, 0, plane)
                                        : TIFFComputeStrip(tiff, top, plane);
        // Every segment has its offset stored in the file, so there cannot be more segments than
        // bytes. This stops a false header from claiming millions.
        if (index > file.bytes().size()) throw BadImage("it lacks most of its strips or tiles");
        const Size within{std::min<int>(size.height, page.height - top),
                          std::min<int>(size.width, page.width - left)};
        segments.push_back(
            {{top, left, within}, plane, index, TIFFGetStrileOffset(tiff, index) == 0});
      }
    }
  }
  return segments;
}

/// Returns the value of the GDAL_NODATA tag, which marks missing pixels.
std::optional<float> no_data_marker(const TiffFile& file) {
  const std::string text(file.text(42113));
  return text.empty() ? std::nullopt : std::optional(std::strtof(text.c_str(), nullptr));
}

/// Copies the strips or tiles of plain pages into an image.
class PlainReader {
 public:
  PlainReader(const TiffFile& file, const TiffPage& page, const Decoding& decoding)
      : file_(file),
        page_(page),
        value_at_(loader_for(page)),
        marker_(no_data_marker(file)),
        is_inverted_(page.photometric == PHOTOMETRIC_MINISWHITE &&
                     (page.is_unsigned() || decoding.version > 1)) {}

  /// Returns the value for PixelType::no_data.
  int32_t integer_marker() const {
    if (!marker_ || page_.depth() == Depth::f32 || !(*marker_ >= 0 && *marker_ <= 65535)) return -1;
    return static_cast<int32_t>(is_inverted_ ? inverted(*marker_) : *marker_);
  }

  /// Reads `part` of the file's current page into the channels of `output` from `first` on.
  void read_page(Box part, int first, Image& output) const {
    TIFF* tiff = file_.get();
    const bool is_tiled = TIFFIsTiled(tiff) != 0;
    const int interleaved_samples = file_.is_planar() ? 1 : page_.samples;
    const std::vector<Segment> segments = segments_of(file_, page_, part);
    const size_t row_bytes = is_tiled ? TIFFTileRowSize(tiff) : TIFFScanlineSize(tiff);
    const auto read = is_tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
    thread_local std::vector<uint8_t> bytes;
    for (const Segment& segment : segments) {
      const auto wanted = is_tiled ? TIFFTileSize(tiff)
                                   : static_cast<tmsize_t>(segment.box.size.height * row_bytes);
      bytes.resize(std::max<size_t>(bytes.size(), wanted));
      if (!segment.is_absent && read(tiff, segment.index, bytes.data(), wanted) != wanted)
        TiffFile::refuse();
      const Box wanted_box = intersection(segment.box, part);
      copy(
          {segment.is_absent ? nullptr : &bytes[(wanted_box.top - segment.box.top) * row_bytes],
           row_bytes, interleaved_samples, static_cast<size_t>(wanted_box.left - segment.box.left)},
          {wanted_box.top - part.top, wanted_box.left - part.left, wanted_box.size},
          first + segment.plane, output);
    }
  }

  /// Reads one plane of a file whose layout is TiffStack::one_page.
  void read_following_plane(int plane, Image& output) const {
    TIFF* tiff = file_.get();
    const Size size = output.view().size;
    const size_t row_bytes = TIFFScanlineSize(tiff);
    const size_t length = row_bytes * size.height;
    const uint64_t start = TIFFGetStrileOffset(tiff, 0) + plane * length;
    if (file_.field<uint16_t>(TIFFTAG_COMPRESSION) != COMPRESSION_NONE || page_.bits % 8 != 0 ||
        start > file_.bytes().size() || length > file_.bytes().size() - start) {
      throw BadImage("it lacks some of the planes that its description counts");
    }
    std::string bytes(file_.bytes().substr(start, length));
    for (auto value = bytes.begin(); TIFFIsByteSwapped(tiff) != 0 && value < bytes.end();
         value += page_.bits / 8)
      std::reverse(value, value + page_.bits / 8);
    copy({reinterpret_cast<const uint8_t*>(bytes.data()), row_bytes, 1}, {0, 0, size}, plane,
         output);
  }

 private:
  struct Block {
    const uint8_t* bytes;  // null if the file leaves it out
    size_t row_bytes;
    int samples;
    size_t skipped_pixels = 0;  // at the start of each row
  };

  float inverted(float value) const {
    if (page_.format == SAMPLEFORMAT_IEEEFP) return 1 - value;
    return (page_.is_unsigned() ? std::ldexp(1.0F, page_.bits) : 0) - 1 - value;
  }

  void copy(const Block& block, Box box, int channel, Image& output) const {
    const PixelType type = output.view().type;
    const bool marks = marker_ && type.depth == Depth::f32;
    const bool is_verbatim = block.bytes != nullptr && block.samples == type.channels &&
                             !is_inverted_ && !marks &&
                             page_.bits == 8 * static_cast<int>(type.depth) &&
                             (page_.format == SAMPLEFORMAT_IEEEFP) == (type.depth == Depth::f32);
    const float fill = marks || integer_marker() >= 0 ? marker_.value_or(0) : 0;
    for (int y = box.top; y < box.bottom(); ++y) {
      const size_t start = (y - box.top) * block.row_bytes;
      if (is_verbatim) {
        std::memcpy(&output.row(y)[box.left * type.bytes()],
                    block.bytes + start + block.skipped_pixels * type.bytes(),
                    box.size.width * type.bytes());
        continue;
      }
      for (size_t i = 0; i < static_cast<size_t>(box.size.width) * block.samples; ++i) {
        const float stored =
            block.bytes != nullptr
                ? value_at_(block.bytes + start, block.skipped_pixels * block.samples + i)
                : fill;
        const size_t at =
            (box.left + i / block.samples) * type.channels + channel + i % block.samples;
        const bool is_alpha = type.has_alpha && std::cmp_equal(at % type.channels, type.colors());
        const float value = is_inverted_ && !is_alpha ? inverted(stored) : stored;
        if (type.depth == Depth::u8) output.row(y)[at] = static_cast<uint8_t>(value);
        if (type.depth == Depth::u16) output.row<uint16_t>(y)[at] = static_cast<uint16_t>(value);
        if (type.depth == Depth::f32)
          output.row<float>(y)[at] = marks && stored == marker_ ? NAN : value;
      }
    }
  }

  const TiffFile& file_;
  const TiffPage& page_;
  std::function<float(const uint8_t*, size_t)> value_at_;
  std::optional<float> marker_;
  bool is_inverted_;
};

/// Reads a page that libtiff must convert to RGB, such as one with a palette, YCbCr or CMYK.
void read_as_rgb(const TiffFile& file, const TiffPage& page, Box part, Image& output) {
  const Size size = checked_size(part.size.height, part.size.width, {4});
  TIFFRGBAImage reader{};
  std::array<char, 1024> message{};
  if (TIFFRGBAImageBegin(&reader, file.get(), 1, message.data()) == 0)
    throw BadImage(fmt::format("libtiff says: {}", message.data()));
  const std::unique_ptr<TIFFRGBAImage, void (*)(TIFFRGBAImage*)> owner(&reader, TIFFRGBAImageEnd);
  reader.req_orientation = reader.orientation;  // keeps the rows as they are stored
  output.reshape(size);
  std::vector<uint32_t> pixels;
  for (const auto& [box, plane, index, is_absent] : segments_of(file, page, part)) {
    if (plane > 0) break;  // libtiff reads all the planes with the first
    pixels.assign(static_cast<size_t>(box.size.height) * box.size.width, 0);
    reader.row_offset = box.top;
    reader.col_offset = box.left;
    if (!is_absent &&
        TIFFRGBAImageGet(&reader, pixels.data(), box.size.width, box.size.height) == 0)
      TiffFile::refuse();
    const Box wanted = intersection(box, part);
    for (int y = wanted.top; y < wanted.bottom(); ++y) {
      uint8_t* out = &output.row(y - part.top)[3 * (wanted.left - part.left)];
      const size_t first = (y - box.top) * box.size.width + wanted.left - box.left;
      for (const uint32_t pixel : std::span(pixels).subspan(first, wanted.size.width)) {
        for (const uint32_t value : {TIFFGetR(pixel), TIFFGetG(pixel), TIFFGetB(pixel)})
          *out++ = value;
      }
    }
  }
}

bool ends_in_alpha(const TiffFile& file, const TiffPage& page) {
  uint16_t count = 0;
  uint16_t* kinds = nullptr;
  TIFFGetField(file.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
  return count == 1 && kinds[0] != EXTRASAMPLE_UNSPECIFIED && page.samples > 1;
}

void read_stack(const TiffFile& file, const TiffStack& stack, const Decoding& decoding, Box part,
                Image& output) {
  const TiffPage& page = stack.page;
  const PlainReader reader(file, page, decoding);
  const bool in_rows = stack.layout == TiffStack::rows;
  const PixelType type{static_cast<int>(std::min<int64_t>(
                           in_rows ? page.width : stack.planes * page.samples, INT_MAX)),
                       page.depth(), ends_in_alpha(file, page), reader.integer_marker()};
  output.reshape(in_rows ? checked_size(stack.planes, page.height, type)
                         : checked_size(part.size.height, part.size.width, type),
                 type);
  Image row;
  for (int plane = 0; plane < stack.planes; ++plane) {
    if (stack.layout == TiffStack::one_page) {
      reader.read_following_plane(plane, output);
      continue;
    }
    file.go_to_page(stack.offsets[plane]);
    if (in_rows) row.reshape({static_cast<int>(page.height), type.channels}, {1, type.depth});
    reader.read_page(part, in_rows ? 0 : plane, in_rows ? row : output);
    if (in_rows) std::copy_n(row.view().pixels, row.view().bytes(), output.row(plane).data());
  }
}

/// Moves to the file's first page of pixels, and returns the stack that begins there.
TiffStack open_stack(const TiffFile& file, const Decoding& decoding) {
  TiffStack stack = find_stack(file, decoding);
  file.go_to_page(stack.offsets.at(0));
  return stack;
}

Box whole_of(const TiffPage& page) { return {0, 0, checked_sides(page.height, page.width)}; }

Orientation orientation_of(const TiffFile& file, const Decoding& decoding) {
  uint16_t tag = ORIENTATION_TOPLEFT;
  return TIFFGetField(file.get(), TIFFTAG_ORIENTATION, &tag) != 0
             ? orientation_numbered(tag)
             : orientation_in({.xmp = file.text(TIFFTAG_XMLPACKET)}, decoding);
}

ImageView read_part(const TiffFile& file, const TiffStack& stack, const Decoding& decoding,
                    Box part, Image& output) {
  stack.page.is_plain() ? read_stack(file, stack, decoding, part, output)
                        : read_as_rgb(file, stack.page, part, output);
  return output.view();
}

}  // namespace

bool is_tiff(std::string_view file) {
  using namespace std::string_view_literals;
  return std::ranges::any_of(std::array{"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv},
                             [&](std::string_view start) { return file.starts_with(start); });
}

Decoded decode_tiff(std::string_view bytes, const Decoding& decoding, Image& buffer) {
  const TiffFile file(bytes);
  const TiffStack stack = open_stack(file, decoding);
  const Orientation orientation = orientation_of(file, decoding);
  return {Picture(read_part(file, stack, decoding, whole_of(stack.page), buffer)), orientation};
}

TiffOutline outline_of_tiff(std::string_view bytes) {
  const TiffFile file(bytes);
  const TiffStack stack = open_stack(file, {});
  return {.size = whole_of(stack.page).size,
          .is_divisible =
              stack.layout == TiffStack::bands && orientation_of(file, {}) == Orientation::upright,
          .is_in_strips = TIFFIsTiled(file.get()) == 0};
}

ImageView decode_tiff_part(std::string_view bytes, Box part, Image& buffer) {
  const TiffFile file(bytes);
  return read_part(file, open_stack(file, {}), {}, part, buffer);
}

}  // namespace passl
