// Decodes the first frame of a GIF file with giflib.

#include <algorithm>
#include <array>
#include <memory>

#include <fmt/core.h>

#include "data/codecs/codecs.h"

#ifdef PASSL_HAS_GIFLIB
#include <gif_lib.h>

namespace passl {
namespace {

/// The constructor reads as far as the pixels of the first frame, and `read_row` then reads those.
class GifReader {
 public:
  explicit GifReader(std::string_view file)
      : rest_(file), gif_(DGifOpen(&rest_, read, nullptr), [](GifFileType* gif) {
          DGifCloseFile(gif, nullptr);
        }) {
    if (!gif_) throw BadImage("the GIF header is damaged");
    GifRecordType record = UNDEFINED_RECORD_TYPE;
    for (check(DGifGetRecordType(gif_.get(), &record)); record == EXTENSION_RECORD_TYPE;
         check(DGifGetRecordType(gif_.get(), &record))) {
      read_extension();
    }
    if (record != IMAGE_DESC_RECORD_TYPE) throw BadImage("the GIF file holds no image");
    check(DGifGetImageDesc(gif_.get()));
  }

  const GifFileType& header() const { return *gif_; }
  int transparent_index() const { return control_.TransparentColor; }
  void read_row(std::span<GifPixelType> row) {
    check(DGifGetLine(gif_.get(), row.data(), static_cast<int>(row.size())));
  }

 private:
  static int read(GifFileType* gif, GifByteType* to, int wanted) {
    std::string_view& rest = *static_cast<std::string_view*>(gif->UserData);
    const size_t count = rest.copy(reinterpret_cast<char*>(to), wanted);
    rest.remove_prefix(count);
    return static_cast<int>(count);
  }

  void check(int result) const {
    if (result == GIF_OK) return;
    const char* reason = GifErrorString(gif_->Error);
    throw BadImage(fmt::format("giflib says: {}", reason != nullptr ? reason : "it is damaged"));
  }

  void read_extension() {
    int code = 0;
    GifByteType* block = nullptr;  // the first byte is the length of the rest
    check(DGifGetExtension(gif_.get(), &code, &block));
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr)
      DGifExtensionToGCB(block[0], block + 1, &control_);
    while (block != nullptr) check(DGifGetExtensionNext(gif_.get(), &block));
  }

  std::string_view rest_;
  std::unique_ptr<GifFileType, void (*)(GifFileType*)> gif_;
  GraphicsControlBlock control_{.DisposalMode = 0,
                                .UserInputFlag = false,
                                .DelayTime = 0,
                                .TransparentColor = NO_TRANSPARENT_COLOR};
};

/// Returns the frame's rows in the order in which they are stored, which takes four passes if it is
/// interlaced.
std::vector<int> rows_of(const GifImageDesc& frame) {
  using Passes = std::vector<std::pair<int, int>>;
  std::vector<int> rows;
  for (const auto& [first, step] :
       frame.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
    for (int y = first; y < frame.Height; y += step) rows.push_back(frame.Top + y);
  }
  return rows;
}

}  // namespace

Decoded decode_gif(std::string_view file, Image& buffer) {
  GifReader reader(file);
  const GifFileType& gif = reader.header();
  const GifImageDesc& frame = gif.Image;
  const ColorMapObject* palette = frame.ColorMap != nullptr ? frame.ColorMap : gif.SColorMap;
  if (palette == nullptr || frame.Width < 1)
    throw BadImage("the GIF file has no colours or no pixels");

  const bool has_alpha = reader.transparent_index() != NO_TRANSPARENT_COLOR;
  const PixelType type{has_alpha ? 4 : 3, Depth::u8, has_alpha};
  buffer.reshape(checked_size(std::max(gif.SHeight, frame.Top + frame.Height),
                              std::max(gif.SWidth, frame.Left + frame.Width), type),
                 type);
  std::fill_n(buffer.row(0).data(), buffer.view().bytes(), 0);
  std::vector<GifPixelType> indices(frame.Width);
  for (const int y : rows_of(frame)) {
    reader.read_row(indices);
    uint8_t* out = &buffer.row(y)[frame.Left * type.bytes()];
    for (const int index : indices) {
      const GifColorType color =
          index < palette->ColorCount ? palette->Colors[index] : GifColorType{};
      const uint8_t alpha = index == reader.transparent_index() ? 0 : 255;
      const std::array<uint8_t, 4> pixel{color.Red, color.Green, color.Blue, alpha};
      out = std::copy_n(pixel.begin(), type.channels, out);
    }
  }
  return {Picture(buffer.view())};
}

}  // namespace passl
#else
passl::Decoded passl::decode_gif(std::string_view /*file*/, Image& /*buffer*/) {
  refuse_without_library("a GIF file", "giflib");
}
#endif
