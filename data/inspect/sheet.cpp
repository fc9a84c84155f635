#include "data/inspect/sheet.h"

#include <algorithm>
#include <bit>

#include <arpa/inet.h>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>
#include <zlib.h>

#include "data/augment/opencv.h"
#include "data/codecs/pixels.h"
#include "data/inspect/levels.h"

namespace passl {
namespace {

cv::Mat to_bgr(ImageView image) {
  cv::Mat bytes;
  as_input(image).convertTo(bytes, CV_8U, image.type.depth == Depth::u8 ? 1 : 255);
  cv::Mat bgr(bytes.size(), CV_8UC3);
  const int last = image.type.channels - 1;
  const std::array order{0, 2, std::min(1, last), 1, std::min(2, last), 0};
  cv::mixChannels(&bytes, 1, &bgr, 1, order.data(), 3);
  return bgr;
}

std::string encode(const char* ending, const cv::Mat& bgr) {
  std::vector<uint8_t> file;
  cv::imencode(ending, bgr, file);
  return {file.begin(), file.end()};
}

/// Inserts kSheetMark as a chunk after the PNG header.
std::string marked(std::string png) {
  constexpr size_t kAfterHeader = 33;
  const auto big_endian = [](uint32_t value) {
    const auto bytes = std::bit_cast<std::array<char, 4>>(htonl(value));
    return std::string(bytes.begin(), bytes.end());
  };
  const uLong sum = crc32(0, reinterpret_cast<const Bytef*>(kSheetMark.data()), kSheetMark.size());
  return png.insert(kAfterHeader,
                    big_endian(kSheetMark.size() - 4).append(kSheetMark) + big_endian(sum));
}

}  // namespace

std::string draw_sheet(const std::vector<std::vector<ImageView>>& rows) {
  constexpr int kGap = 6;
  constexpr int kSmallestCell = 128;
  Size largest;
  size_t columns = 0;
  for (const auto& row : rows) {
    columns = std::max(columns, row.size());
    for (const ImageView& image : row) {
      largest = {std::max(largest.height, image.size.height),
                 std::max(largest.width, image.size.width)};
    }
  }
  const int zoom = std::max(1, kSmallestCell / std::max(largest.height, largest.width));
  const cv::Size cell(zoom * largest.width + kGap, zoom * largest.height + kGap);
  cv::Mat sheet(kGap + cell.height * static_cast<int>(rows.size()),
                kGap + cell.width * static_cast<int>(columns), CV_8UC3, cv::Scalar::all(96));
  for (int y = 0; y < std::ssize(rows); ++y) {
    for (int x = 0; x < std::ssize(rows[y]); ++x) {
      const cv::Mat bgr = to_bgr(rows[y][x]);
      cv::Mat place =
          sheet(cv::Rect({kGap + x * cell.width, kGap + y * cell.height}, bgr.size() * zoom));
      cv::resize(bgr, place, place.size(), 0, 0, cv::INTER_NEAREST);
    }
  }
  return marked(encode(".png", sheet));
}

std::string draw_thumbnail(ImageView image, int longest_side) {
  cv::Mat bgr = to_bgr(image);
  const double scale = static_cast<double>(longest_side) / std::max(bgr.rows, bgr.cols);
  if (scale >= 2) return encode(".png", bgr);
  const auto scaled = [&](int side) { return std::max(1, static_cast<int>(side * scale)); };
  if (scale < 1) cv::resize(bgr, bgr, {scaled(bgr.cols), scaled(bgr.rows)}, 0, 0, cv::INTER_AREA);
  return encode(".jpg", bgr);
}

Image as_shown(ImageView image, Size frame) {
  PixelFormat format{.channels = image.type.colors()};
  if (image.type.depth != Depth::u8) {
    const std::optional<Levels> levels = levels_of(image);
    format.range = levels ? fit_range({*levels}) : Interval{0, 1};
  }
  Image bytes;
  const cv::Mat bgr = to_bgr(conform(image, format, bytes));
  const double scale = std::min({1.0, 1.0 * frame.height / bgr.rows, 1.0 * frame.width / bgr.cols});
  const auto scaled = [&](int side) { return std::max(1, static_cast<int>(side * scale)); };
  Image shown;
  cv::Mat output = as_output(shown, {scaled(bgr.rows), scaled(bgr.cols)});
  cv::resize(bgr, output, output.size(), 0, 0, cv::INTER_AREA);
  cv::cvtColor(output, output, cv::COLOR_BGR2RGB);
  return shown;
}

}  // namespace passl
