#include "data/augment/geometry.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include <opencv2/imgproc.hpp>

#include "data/augment/opencv.h"

namespace passl {
namespace {

/// Rounds halves to the even neighbour, as Python's round() does.
int round_to_even(double value) { return static_cast<int>(std::nearbyint(value)); }

}  // namespace

Size covering(Size size, Size least) {
  const bool is_wide = int64_t{size.height} * least.width <= int64_t{size.width} * least.height;
  const int64_t side = is_wide ? least.height : least.width;
  const int64_t other = is_wide ? side * size.width / size.height : side * size.height / size.width;
  if (other > int64_t{1} << 28U) throw BadImage("it is too long and thin to resize");
  return is_wide ? Size{least.height, static_cast<int>(other)}
                 : Size{static_cast<int>(other), least.width};
}

Size with_shorter_side(Size size, int side) { return covering(size, {side, side}); }

Box central_box(Size size, Size wanted) {
  const auto cut = [](int have, int want) {
    return std::max(0, round_to_even((have - want) / 2.0));
  };
  return {cut(size.height, wanted.height),
          cut(size.width, wanted.width),
          {std::min(wanted.height, size.height), std::min(wanted.width, size.width)}};
}

void center_crop(ImageView image, Size size, Image& output) {
  const ImageView kept = image.crop(central_box(image.size, size));
  const int top = (size.height - kept.size.height) / 2;
  const size_t left = (size.width - kept.size.width) / 2 * image.type.bytes();
  output.reshape(size, image.type);
  if (kept.size != size) std::fill_n(output.row(0).data(), output.view().bytes(), 0);
  for (int y = 0; y < kept.size.height; ++y)
    std::ranges::copy(kept.row(y), &output.row(top + y)[left]);
}

void rotate(ImageView image, double degrees, Image& output) {
  // OpenCV can make this matrix too, but in version 5 that function is in a library which we do not
  // link.
  const double angle = degrees * (std::numbers::pi / 180);
  const double cos = std::cos(angle);
  const double sin = std::sin(angle);
  const double x = (image.size.width - 1) / 2.0;
  const double y = (image.size.height - 1) / 2.0;
  const cv::Matx23d turn(cos, sin, (1 - cos) * x - sin * y, -sin, cos, sin * x + (1 - cos) * y);
  cv::warpAffine(as_input(image), as_output(output, image.size, image.type), turn,
                 {image.size.width, image.size.height}, cv::INTER_LINEAR, cv::BORDER_CONSTANT);
}

int blur_radius(double sigma, int kernel_size) {
  return kernel_size != 0 ? kernel_size / 2 : static_cast<int>(std::ceil(3 * sigma));
}

void gaussian_blur(ImageView image, double sigma, int kernel_size, Image& output) {
  const int taps = 2 * blur_radius(sigma, kernel_size) + 1;
  cv::GaussianBlur(as_input(image), as_output(output, image.size, image.type), {taps, taps}, sigma,
                   sigma, cv::BORDER_REFLECT_101);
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
