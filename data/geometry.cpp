#include "data/geometry.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <opencv2/imgproc.hpp>

#include "data/opencv.h"

namespace passl {
namespace {

/// Weights are fixed-point, as in Pillow, which also makes the result the same on every processor.
constexpr int kFractionBits = 22;

double filter_weight(Interpolation interpolation, double distance) {
  const double x = std::abs(distance);
  if (interpolation == Interpolation::bilinear) return std::max(0.0, 1 - x);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;  // Keys' cubic with a = -0.5
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

#ifdef __x86_64__
[[gnu::target_clones("avx2", "default")]]  // the baseline has no 32-bit vector multiply
#endif
void add_weighted(int32_t* __restrict sums, const uint8_t* __restrict row, size_t count,
                  int32_t weight) {
  for (size_t i = 0; i < count; ++i) sums[i] += row[i] * weight;
}

/// Changes the height alone. Each output row is a weighted sum of whole input rows.
void resize_height(ImageView image, int height, Interpolation interpolation, Image& output) {
  thread_local std::vector<double> weights;
  thread_local std::vector<int32_t> row_sums;
  output.reshape({height, image.size.width});
  const double step = static_cast<double>(image.size.height) / height;
  const double stretch = std::max(step, 1.0);  // widening the filter is what antialiases
  const double reach = stretch * (interpolation == Interpolation::bilinear ? 1 : 2);

  for (int y = 0; y < height; ++y) {
    const double center = (y + 0.5) * step;
    const int first = std::max(0, static_cast<int>(std::floor(center - reach + 0.5)));
    const int end = std::min(image.size.height, static_cast<int>(std::floor(center + reach + 0.5)));
    weights.clear();
    for (int source = first; source < end; ++source) {
      weights.push_back(filter_weight(interpolation, (source - center + 0.5) * (1 / stretch)));
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);

    const std::span<uint8_t> row = output.row(y);
    row_sums.assign(row.size(), 1 << (kFractionBits - 1));
    int32_t* const sums = row_sums.data();
    for (int source = first; source < end; ++source) {
      const auto weight = std::lround(weights[source - first] / total * (1 << kFractionBits));
      add_weighted(sums, image.row(source).data(), row.size(), static_cast<int32_t>(weight));
    }
    for (size_t i = 0; i < row.size(); ++i) row[i] = std::clamp(sums[i] >> kFractionBits, 0, 255);
  }
}

void transpose(ImageView image, Image& output) {
  cv::transpose(as_input(image), as_output(output, {image.size.width, image.size.height}));
}

/// Python's round(): halves go to the even neighbour.
int round_to_even(double value) { return static_cast<int>(std::nearbyint(value)); }

}  // namespace

// Width comes first, as in Pillow, since the order shows in the rounding. It is done on the
// transposed image, where it too runs along whole rows.
void resize(ImageView image, Size size, Interpolation interpolation, Image& output) {
  thread_local Image first;
  thread_local Image second;
  if (image.size.width != size.width) {
    transpose(image, first);
    resize_height(first.view(), size.width, interpolation, second);
    transpose(second.view(), first);
    image = first.view();
  }
  resize_height(image, size.height, interpolation, output);
}

Size with_shorter_side(Size size, int side) {
  const int64_t longer =
      int64_t{side} * std::max(size.height, size.width) / std::min(size.height, size.width);
  if (longer * side > int64_t{1} << 28U) throw BadImage("it is too long and thin to resize");
  return size.height <= size.width ? Size{side, static_cast<int>(longer)}
                                   : Size{static_cast<int>(longer), side};
}

void center_crop(ImageView image, Size size, Image& output) {
  const auto cut = [](int have, int want) {
    return std::max(0, round_to_even((have - want) / 2.0));
  };
  const Size kept{std::min(size.height, image.size.height), std::min(size.width, image.size.width)};
  const Box box{cut(image.size.height, size.height), cut(image.size.width, size.width), kept};
  const int top = (size.height - kept.height) / 2;
  const int left = (size.width - kept.width) / 2;
  cv::copyMakeBorder(as_input(image.crop(box)), as_output(output, size), top,
                     size.height - kept.height - top, left, size.width - kept.width - left,
                     cv::BORDER_CONSTANT);
}

void flip_horizontally(ImageView image, Image& output) {
  cv::flip(as_input(image), as_output(output, image.size), 1);
}

void gaussian_blur(ImageView image, double sigma, int kernel_size, Image& output) {
  const int taps = kernel_size != 0 ? kernel_size : 2 * static_cast<int>(std::ceil(3 * sigma)) + 1;
  cv::GaussianBlur(as_input(image), as_output(output, image.size), {taps, taps}, sigma, sigma,
                   cv::BORDER_REFLECT_101);
}

Box random_crop_box(Size size, Interval area, Interval ratio, Random& random) {
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double pixels = random.uniform(area.low, area.high) * size.height * size.width;
    const double aspect = std::exp(random.uniform(std::log(ratio.low), std::log(ratio.high)));
    const double width = std::nearbyint(std::sqrt(pixels * aspect));
    const double height = std::nearbyint(std::sqrt(pixels / aspect));
    if (width < 1 || width > size.width || height < 1 || height > size.height) continue;
    const Size box{static_cast<int>(height), static_cast<int>(width)};
    return {static_cast<int>(random.below(size.height - box.height + 1)),
            static_cast<int>(random.below(size.width - box.width + 1)), box};
  }
  const double aspect = static_cast<double>(size.width) / size.height;
  Size box = size;
  if (aspect < ratio.low) box.height = std::max(1, round_to_even(size.width / ratio.low));
  if (aspect > ratio.high) box.width = std::max(1, round_to_even(size.height * ratio.high));
  return {(size.height - box.height) / 2, (size.width - box.width) / 2, box};
}

}  // namespace passl
