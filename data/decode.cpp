#include "data/decode.h"

#include <climits>

#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include "data/opencv.h"

namespace passl {
namespace {

/// libjpeg reports a truncated file only as a warning, and OpenCV then returns it half drawn.
/// Segments are skipped by their lengths, because one may hold a thumbnail with its own end marker.
bool is_truncated_jpeg(std::string_view file) {
  if (!file.starts_with("\xFF\xD8")) return false;
  const auto byte = [&](size_t at) -> size_t { return static_cast<uint8_t>(file[at]); };
  constexpr size_t kStartOfScan = 0xDA;
  size_t at = 2;
  while (at + 4 <= file.size() && byte(at) == 0xFF && byte(at + 1) != kStartOfScan) {
    at += byte(at + 1) == 0xFF ? 1 : 2 + 256 * byte(at + 2) + byte(at + 3);
  }
  return file.rfind("\xFF\xD9") + 1 <= at;  // npos + 1 is 0
}

}  // namespace

void decode_image(std::string_view file, Image& image) {
  if (file.empty()) throw BadImage("the file is empty");
  if (file.size() > INT_MAX) throw BadImage("the file is over 2 GB");
  if (is_truncated_jpeg(file)) throw BadImage("the JPEG data is cut short");
  cv::Mat bgr;
  try {
    const cv::Mat bytes(1, static_cast<int>(file.size()), CV_8U, const_cast<char*>(file.data()));
    bgr = cv::imdecode(bytes, cv::IMREAD_COLOR);
  } catch (const cv::Exception& error) {
    throw BadImage("the decoder refused it: " + error.err);
  }
  if (bgr.empty()) throw BadImage("it is damaged, or not an image in a known format");
  cv::cvtColor(bgr, as_output(image, {bgr.rows, bgr.cols}), cv::COLOR_BGR2RGB);
}

}  // namespace passl
