#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include <tiffio.h>

#include "data/image.h"

/// Gives libtiff a file that is held in memory.
namespace passl {

/// The tags that say how the pixels of a TIFF page are laid out.
struct TiffPage {
  /// Whether the stored numbers are the pixel values, with no palette or change of colour space.
  bool is_plain() const {
    return bits >= 8 && (photometric == PHOTOMETRIC_MINISBLACK || photometric == PHOTOMETRIC_RGB ||
                         photometric == PHOTOMETRIC_MINISWHITE);
  }
  bool is_unsigned() const { return format != SAMPLEFORMAT_INT && format != SAMPLEFORMAT_IEEEFP; }
  Depth depth() const {
    if (!is_unsigned() || bits > 16) return Depth::f32;
    return bits == 8 ? Depth::u8 : Depth::u16;
  }
  bool operator==(const TiffPage&) const = default;

  int64_t height;
  int64_t width;
  int samples;
  int bits;
  int format;
  int photometric;
};

/// Owns libtiff's handle, which is positioned at one page at a time. Throws BadImage.
class TiffFile {
 public:
  explicit TiffFile(std::string_view bytes);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  TIFF* get() const { return tiff_.get(); }
  std::string_view bytes() const { return bytes_; }

  /// Moves to the next page. Returns false if there is none.
  bool next_page() const { return TIFFReadDirectory(get()) != 0; }
  uint64_t page_offset() const { return TIFFCurrentDirOffset(get()); }
  void go_to_page(uint64_t offset) const;

  TiffPage page() const;
  bool is_planar() const { return field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE; }
  template <class T>
  T field(uint32_t tag, T fallback = 0) const {
    TIFFGetFieldDefaulted(get(), tag, &fallback);
    return fallback;
  }
  /// Returns the text of a tag, or "" if the page lacks it. The text stays valid until the file
  /// moves to another page.
  std::string_view text(uint32_t tag) const;

  /// Throws BadImage with libtiff's last error message on this thread.
  [[noreturn]] static void refuse();

 private:
  static tmsize_t read(thandle_t handle, void* to, tmsize_t wanted);
  static toff_t seek(thandle_t handle, toff_t offset, int from);
  static int map(thandle_t handle, void** start, toff_t* size);

  std::string_view bytes_;
  toff_t at_ = 0;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_;
};

}  // namespace passl
