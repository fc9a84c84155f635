// Decodes BMP, PPM, PGM and the rarer formats with OpenCV. The size in a BMP or Netpbm header is
// checked here first, because OpenCV would allocate up to 2^30 pixels, and its limit can be set
// only through the environment.

#include <climits>
#include <sstream>

#include <opencv2/imgcodecs.hpp>

#include "data/augment/opencv.h"
#include "data/codecs/codecs.h"

namespace passl {
namespace {

void check_bmp(std::string_view file) {
  if (number_at(file, 2, 4) > std::ssize(file)) throw BadImage("the BMP data is cut short");
  const size_t bytes = number_at(file, 14, 4) == 12 ? 2 : 4;
  const auto side = [&](size_t at) {
    return std::abs(int64_t{static_cast<int32_t>(number_at(file, at, bytes))});
  };
  checked_size(side(18 + bytes), side(18), {4});
}

/// Checks the size of a PBM, PGM or PPM file. Returns the factor that brings its white to 255,
/// because OpenCV applies that only to the text variants.
double check_netpbm(std::string_view file) {
  std::istringstream header(std::string(file.substr(2, 4096)));
  const auto number = [&] {
    int64_t value = 0;
    while ((header >> std::ws).peek() == '#') header.ignore(INT_MAX, '\n');
    header >> value;
    return value;
  };
  const int64_t width = number();
  const int64_t height = number();
  checked_size(height, width, {3, Depth::u16});
  const int64_t least = file[1] == '6' ? 3 * height * width : (file[1] == '5' ? height * width : 0);
  if (std::ssize(file) < least) throw BadImage("the pixels are cut short");
  const int64_t white = least > 0 ? number() : 0;
  return white > 0 && white < 255 ? 255.0 / static_cast<double>(white) : 1;
}

}  // namespace

Decoded decode_with_opencv(std::string_view file, Image& buffer) {
  if (file.size() > INT_MAX) throw BadImage("the file is over 2 GB");
  if (file.starts_with("BM")) check_bmp(file);
  const bool is_netpbm = file.size() > 1 && file[0] == 'P' && file[1] >= '1' && file[1] <= '6';
  const double gain = is_netpbm ? check_netpbm(file) : 1;

  cv::Mat stored;
  try {
    const cv::Mat bytes(1, static_cast<int>(file.size()), CV_8U, const_cast<char*>(file.data()));
    stored = cv::imdecode(bytes, cv::IMREAD_UNCHANGED);
  } catch (const cv::Exception& error) {
    throw BadImage("the decoder refused it: " + error.err);
  }
  if (stored.empty() || (stored.depth() != CV_8U && stored.depth() != CV_16U)) {
    throw BadImage("it is damaged, or not an image in a known format");
  }
  if (gain != 1) stored *= gain;
  const int channels = stored.channels();
  const PixelType type{channels, stored.depth() == CV_8U ? Depth::u8 : Depth::u16,
                       channels % 2 == 0};
  cv::Mat output = as_output(buffer, checked_size(stored.rows, stored.cols, type), type);
  constexpr std::array kFromBgr{0, 2, 1, 1, 2, 0, 3, 3};
  channels < 3 ? stored.copyTo(output)
               : cv::mixChannels(&stored, 1, &output, 1, kFromBgr.data(), channels);
  return {Picture(buffer.view())};
}

}  // namespace passl
