#include "data/codecs/tiff_file.h"

#include <array>

#include <fmt/core.h>

namespace passl {
namespace {

thread_local std::array<char, 256> last_error;

}  // namespace

TiffFile::TiffFile(std::string_view bytes) : bytes_(bytes), tiff_(nullptr, TIFFClose) {
  [[maybe_unused]] static const bool silenced = [] {
    TIFFSetWarningHandler(nullptr);
    TIFFSetErrorHandler([](const char* /*module*/, const char* format, va_list values) {
      std::vsnprintf(last_error.data(), last_error.size(), format, values);
    });
    return true;
  }();
  last_error = {"it is damaged"};
  // The file is presented as memory-mapped, because libtiff otherwise refuses uncompressed tiles of
  // some sizes.
  tiff_.reset(TIFFClientOpen(
      "the file", "r", this, read, [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; }, seek,
      [](thandle_t) { return 0; },
      [](thandle_t self) -> toff_t { return static_cast<TiffFile*>(self)->bytes_.size(); }, map,
      [](thandle_t, void*, toff_t) {}));
  if (!tiff_) refuse();
}

void TiffFile::refuse() { throw BadImage(fmt::format("libtiff says: {}", last_error.data())); }

void TiffFile::go_to_page(uint64_t offset) const {
  if (offset != page_offset() && TIFFSetSubDirectory(get(), offset) == 0) refuse();
}

TiffPage TiffFile::page() const {
  return {.height = field<uint32_t>(TIFFTAG_IMAGELENGTH),
          .width = field<uint32_t>(TIFFTAG_IMAGEWIDTH),
          .samples = field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL),
          .bits = field<uint16_t>(TIFFTAG_BITSPERSAMPLE),
          .format = field<uint16_t>(TIFFTAG_SAMPLEFORMAT),
          .photometric = field<uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK)};
}

// libtiff returns a length as well as a pointer for a tag of bytes, and for a text tag that it does
// not know.
std::string_view TiffFile::text(uint32_t tag) const {
  const TIFFField* field = TIFFFindField(get(), tag, TIFF_ANY);
  const char* text = nullptr;
  if (field == nullptr || TIFFDataWidth(TIFFFieldDataType(field)) != 1) return "";
  if (TIFFFieldPassCount(field) == 0) return TIFFGetField(get(), tag, &text) != 0 ? text : "";
  uint32_t length = 0;
  return TIFFGetField(get(), tag, &length, &text) != 0 ? std::string_view(text, length) : "";
}

tmsize_t TiffFile::read(thandle_t handle, void* to, tmsize_t wanted) {
  TiffFile& self = *static_cast<TiffFile*>(handle);
  if (self.at_ >= self.bytes_.size()) return 0;
  const size_t count = self.bytes_.copy(static_cast<char*>(to), wanted, self.at_);
  self.at_ += count;
  return static_cast<tmsize_t>(count);
}

toff_t TiffFile::seek(thandle_t handle, toff_t offset, int from) {
  TiffFile& self = *static_cast<TiffFile*>(handle);
  return self.at_ =
             offset + (from == SEEK_SET ? 0 : (from == SEEK_CUR ? self.at_ : self.bytes_.size()));
}

int TiffFile::map(thandle_t handle, void** start, toff_t* size) {
  const std::string_view bytes = static_cast<TiffFile*>(handle)->bytes_;
  *start = const_cast<char*>(bytes.data());
  *size = bytes.size();
  return 1;
}

}  // namespace passl
