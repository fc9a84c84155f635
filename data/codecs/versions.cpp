#include "data/codecs/versions.h"

#include <cstdio>

#include <fmt/core.h>
#include <jpeglib.h>
#include <opencv2/core/utility.hpp>
#include <png.h>
#include <tiffio.h>

namespace passl {

std::string image_library_versions() {
  constexpr int kTurbo = LIBJPEG_TURBO_VERSION_NUMBER;
  std::string_view tiff = TIFFGetVersion();  // "LIBTIFF, Version 4.5.0", and then its copyright
  tiff = tiff.substr(0, tiff.find('\n'));
  return fmt::format("OpenCV {}, libjpeg-turbo {}.{}.{}, libpng {}, libtiff {}",
                     cv::getVersionString(), kTurbo / 1'000'000, kTurbo / 1000 % 1000,
                     kTurbo % 1000, png_get_libpng_ver(nullptr), tiff.substr(tiff.rfind(' ') + 1));
}

}  // namespace passl
