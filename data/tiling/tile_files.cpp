#include "data/tiling/tile_files.h"

#include <array>
#include <memory>

#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>
#include <tiffio.h>

#include "core/support/error.h"
#include "core/support/files.h"
#include "data/augment/opencv.h"
#include "data/inspect/levels.h"

namespace passl {
namespace {

bool write_png(const std::string& path, ImageView tile) {
  cv::Mat pixels = as_input(tile).clone();
  if (tile.type.channels == 3) cv::cvtColor(pixels, pixels, cv::COLOR_RGB2BGR);
  return cv::imwrite(path, pixels);
}

void set_no_data(TIFF* tiff, int32_t marker) {
  static std::string name = "GDALNoDataValue";
  static const TIFFFieldInfo field{42113, -1, -1, TIFF_ASCII, FIELD_CUSTOM, 1, 0, name.data()};
  TIFFMergeFieldInfo(tiff, &field, 1);
  TIFFSetField(tiff, field.field_tag, std::to_string(marker).c_str());
}

bool write_tiff(const std::string& path, ImageView tile) {
  const std::unique_ptr<TIFF, void (*)(TIFF*)> owner(TIFFOpen(path.c_str(), "w"), TIFFClose);
  TIFF* tiff = owner.get();
  if (tiff == nullptr) return false;
  const PixelType type = tile.type;
  const int colors = type.colors() == 3 ? 3 : 1;
  const std::array<std::pair<uint32_t, int>, 10> fields{
      {{TIFFTAG_IMAGEWIDTH, tile.size.width},
       {TIFFTAG_IMAGELENGTH, tile.size.height},
       {TIFFTAG_ROWSPERSTRIP, tile.size.height},
       {TIFFTAG_SAMPLESPERPIXEL, type.channels},
       {TIFFTAG_BITSPERSAMPLE, 8 * static_cast<int>(type.depth)},
       {TIFFTAG_SAMPLEFORMAT, type.depth == Depth::f32 ? SAMPLEFORMAT_IEEEFP : SAMPLEFORMAT_UINT},
       {TIFFTAG_PHOTOMETRIC, colors == 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK},
       {TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG},
       {TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE},
       {TIFFTAG_ZIPQUALITY, 1}}};
  for (const auto& [tag, value] : fields) TIFFSetField(tiff, tag, value);
  std::vector<uint16_t> extras(type.channels - colors, EXTRASAMPLE_UNSPECIFIED);
  if (type.has_alpha) extras.back() = EXTRASAMPLE_UNASSALPHA;
  if (!extras.empty())
    TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, static_cast<int>(extras.size()), extras.data());
  if (type.no_data >= 0) set_no_data(tiff, type.no_data);
  const cv::Mat rows = as_input(tile).clone();
  return TIFFWriteEncodedStrip(tiff, 0, rows.data, static_cast<tmsize_t>(tile.bytes())) >= 0 &&
         TIFFFlush(tiff) != 0;
}

}  // namespace

double contrast_of(ImageView tile) {
  double largest = 0;
  for (int channel = 0; channel < tile.type.colors(); ++channel) {
    double first = NAN;  // measuring from it makes a flat tile's result exactly 0
    double count = 0;
    double sum = 0;
    double squares = 0;
    for (int y = 0; y < tile.size.height; ++y) {
      for (size_t x = 0; x < static_cast<size_t>(tile.size.width); ++x) {
        const float value = value_in(tile, y, x * tile.type.channels + channel);
        if (is_missing(value, tile.type)) continue;
        if (count++ == 0) first = value;
        sum += value - first;
        squares += (value - first) * (value - first);
      }
    }
    if (count > 0) largest = std::max(largest, (squares - sum * sum / count) / count);
  }
  return std::sqrt(largest);
}

std::string save_tile(const std::filesystem::path& stem, ImageView tile) {
  const PixelType type = tile.type;
  const bool is_plain =
      (type.channels == 1 || type.channels == 3) && type == PixelType{type.channels};
  std::string ending = is_plain ? ".png" : ".tif";
  const std::string path = stem.string() + ending;
  if (!(is_plain ? write_png : write_tiff)(path, tile))
    fail("cannot write {}: {}", path, last_system_error());
  return ending;
}

}  // namespace passl
