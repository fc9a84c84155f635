#include "data/inspect/sketch.h"

#include <algorithm>
#include <cmath>

#include <opencv2/imgproc.hpp>

#include "data/augment/opencv.h"
#include "data/inspect/sheet.h"

namespace passl {
namespace {

constexpr int kCoarseSide = Sketch::kSide / 2;
constexpr int kCoarseMargin = 6;

/// Maps a place in one sketch to one in the other: x * [0] + [1], and y * [2] + [3]. Places run
/// from -0.5 to 0.5.
using Alignment = cv::Vec4d;

cv::Mat1f floats_of(const Sketch& sketch, int side) {
  cv::Mat1f image;
  cv::Mat1b(Sketch::kSide, Sketch::kSide, const_cast<uint8_t*>(sketch.pixels.data()))
      .convertTo(image, CV_32F);
  cv::resize(image, image, {side, side}, 0, 0, cv::INTER_AREA);
  return image;
}

/// Removes the finest detail, which compression changes, and the shading, which unrelated pictures
/// often share.
cv::Mat1f detail_of(const Sketch& sketch, int side) {
  const cv::Mat1f image = floats_of(sketch, side);
  cv::Mat1f fine;
  cv::Mat1f shading;
  cv::GaussianBlur(image, fine, {5, 5}, 0.9);
  cv::GaussianBlur(image, shading, {13, 13}, 2.5);
  return fine - shading;
}

/// Tries a few scales, and every place at each. Returns the best alignment and its correlation.
std::pair<Alignment, double> search_alignment(const Sketch& a, const Sketch& b) {
  constexpr int kCentre = kCoarseSide - 2 * kCoarseMargin;
  const cv::Mat1f centre =
      detail_of(a, kCoarseSide)(cv::Rect(kCoarseMargin, kCoarseMargin, kCentre, kCentre));
  const cv::Mat1f other = detail_of(b, kCoarseSide);
  // A crop keeps the shapes of things, and so changes the sides' ratio. A stretch does the reverse.
  const double skew = std::sqrt(b.aspect / a.aspect);
  std::vector<cv::Size> sizes{{kCoarseSide, kCoarseSide}};
  for (int step = -4; step <= 4; ++step) {
    const double side = kCoarseSide * std::pow(1.065, step);
    sizes.emplace_back(cvRound(side * skew), cvRound(side / skew));
  }
  std::pair<Alignment, double> best{{1, 0, 1, 0}, -1};
  cv::Mat1f scaled;
  cv::Mat1f scores;
  for (const cv::Size& size : sizes) {
    if (std::min(size.width, size.height) < kCentre || (&size != sizes.data() && size == sizes[0]))
      continue;
    cv::resize(other, scaled, size);
    cv::matchTemplate(scaled, centre, scores, cv::TM_CCOEFF_NORMED);
    double score = 0;
    cv::Point corner;
    cv::minMaxLoc(scores, nullptr, &score, nullptr, &corner);
    const auto shift = [](int start, int side) { return (start + kCentre / 2.0) / side - 0.5; };
    if (score > best.second) {
      best = {{1.0 * kCoarseSide / size.width, shift(corner.x, size.width),
               1.0 * kCoarseSide / size.height, shift(corner.y, size.height)},
              score};
    }
  }
  return best;
}

/// Returns the correlation of the parts that overlap, and improves the alignment by one step of
/// Gauss-Newton (Lucas and Kanade, 1981).
double correlate_and_refine(const cv::Mat1f& a, const cv::Mat1f& b, Alignment& alignment) {
  constexpr int kSide = Sketch::kSide;
  constexpr int kRim = 3;  // where the blurs saw past the edge
  // The last column is b's own value, whose factor takes up a change of contrast.
  using Row = cv::Vec<double, 5>;
  cv::Matx<double, 5, 5> normal;
  Row target;
  double energy = 0;
  int count = 0;
  for (int y = kRim; y < kSide - kRim; ++y) {
    for (int x = kRim; x < kSide - kRim; ++x) {
      const cv::Point2d from((x + 0.5) / kSide - 0.5, (y + 0.5) / kSide - 0.5);
      const cv::Point2d to((from.x * alignment[0] + alignment[1] + 0.5) * kSide - 0.5,
                           (from.y * alignment[2] + alignment[3] + 0.5) * kSide - 0.5);
      if (!(std::min(to.x, to.y) >= kRim && std::max(to.x, to.y) < kSide - kRim - 1)) continue;
      const cv::Point cell(static_cast<int>(to.x), static_cast<int>(to.y));
      const auto across = [&](int row) {
        return std::lerp(b(row, cell.x), b(row, cell.x + 1), to.x - cell.x);
      };
      const auto down = [&](int column) {
        return std::lerp(b(cell.y, column), b(cell.y + 1, column), to.y - cell.y);
      };
      const double slope_x = kSide * (down(cell.x + 1) - down(cell.x));
      const double slope_y = kSide * (across(cell.y + 1) - across(cell.y));
      const Row row(slope_x * from.x, slope_x, slope_y * from.y, slope_y,
                    std::lerp(across(cell.y), across(cell.y + 1), to.y - cell.y));
      normal += row * row.t();
      target += row * static_cast<double>(a(y, x));
      energy += a(y, x) * a(y, x);
      ++count;
    }
  }
  if (3 * count < kSide * kSide || !(energy * normal(4, 4) > 0)) return 0;
  const Row step = normal.solve(target, cv::DECOMP_CHOLESKY);
  if (step[4] > 0) alignment += Alignment(step[0], step[1], step[2], step[3]) / step[4];
  return target[4] / std::sqrt(energy * normal(4, 4));
}

}  // namespace

Sketch::Sketch(ImageView image)
    : aspect(static_cast<float>(image.size.width) / static_cast<float>(image.size.height)) {
  cv::Mat grey;
  cv::cvtColor(as_input(as_shown(image, {8 * kSide, 8 * kSide}).view()), grey, cv::COLOR_RGB2GRAY);
  cv::Mat1b output(kSide, kSide, pixels.data());
  cv::resize(grey, output, output.size(), 0, 0,
             std::min(grey.rows, grey.cols) < kSide ? cv::INTER_CUBIC : cv::INTER_AREA);
}

std::vector<float> Sketch::outline() const {
  cv::Mat1f small = floats_of(*this, kOutlineSide);
  small -= cv::mean(small);
  return {small.begin(), small.end()};
}

double mismatch(const Sketch& a, const Sketch& b) {
  if (a.pixels == b.pixels) return 0;
  if (std::max(a.aspect / b.aspect, b.aspect / a.aspect) > 2) return 1;
  auto [alignment, coarse] = search_alignment(a, b);
  if (coarse < 0.5) return 1 - coarse;
  const cv::Mat1f first = detail_of(a, Sketch::kSide);
  const cv::Mat1f second = detail_of(b, Sketch::kSide);
  double best = 0;
  for (int step = 0; step < 8; ++step) {
    const double correlation = correlate_and_refine(first, second, alignment);
    if (correlation < best + 1e-3) return 1 - std::max(best, correlation);
    best = correlation;
  }
  return 1 - best;
}

}  // namespace passl
