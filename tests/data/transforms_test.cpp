// Each transform against torchvision's, from tools/oracle/augmentations.py.

#include <cmath>

#include "data/color.h"
#include "data/geometry.h"
#include "tests/support/files.h"
#include "tests/support/recipes.h"

namespace passl::test {
namespace {

std::vector<double> pixels_of(ImageView image) {
  std::vector<double> pixels;
  for (int y = 0; y < image.size.height; ++y) {
    pixels.insert(pixels.end(), image.row(y).begin(), image.row(y).end());
  }
  return pixels;
}

class Transforms : public testing::Test {
 protected:
  /// The largest difference from torchvision's result, in levels.
  double error(const std::string& name) const {
    return distance(pixels_of(output.view()), values_of(torchvision, name));
  }

  /// The picture after a recipe's list of transforms.
  std::vector<double> through(const Pipeline& pipeline, int64_t draw) const {
    std::vector<uint8_t> view(kImageChannels * pipeline.image_size() * pipeline.image_size());
    pipeline.apply(image, Random(draw), view);
    return {view.begin(), view.end()};
  }
  static Pipeline pipeline(const std::string& list, int size) {
    return moco_with({"data.augment=" + list, fmt::format("data.image_size={}", size)}).augment;
  }

  SafetensorsFile torchvision = fixture("augmentations");
  std::vector<std::byte> bytes = torchvision.read("image");
  ImageView image{reinterpret_cast<const uint8_t*>(bytes.data()), {37, 53}, 53 * kImageChannels};
  Image output;
};

TEST_F(Transforms, ResizingIsPillowsToTheBit) {
  resize(image, {11, 14}, Interpolation::bilinear, output);
  EXPECT_EQ(error("shrunk"), 0);
  resize(image, {50, 61}, Interpolation::bilinear, output);
  EXPECT_EQ(error("enlarged"), 0);
  resize(image, {45, 20}, Interpolation::bicubic, output);
  EXPECT_EQ(error("bicubic"), 0);
  resize(image.crop({3, 5, {30, 41}}), {16, 16}, Interpolation::bilinear, output);
  EXPECT_EQ(error("resized_crop"), 0);
  resize(image, image.size, Interpolation::bicubic, output);
  EXPECT_EQ(error("image"), 0);
}

TEST_F(Transforms, CropsFlipGrayAndSolarizeAreExact) {
  EXPECT_EQ(through(pipeline("[{name: resize, size: 19}, center_crop]", 16), 0),
            values_of(torchvision, "resize_then_center"));
  center_crop(image, {40, 40}, output);
  EXPECT_EQ(error("padded_center"), 0);
  flip_horizontally(image, output);
  EXPECT_EQ(error("flipped"), 0);
  to_gray(image, output);
  EXPECT_EQ(error("gray"), 0);
  solarize(image, 128, output);
  EXPECT_EQ(error("solarized"), 0);
}

TEST_F(Transforms, ColourAndBlurAreWithinOneLevel) {
  const auto adjusted = [&](const std::string& name, const std::vector<Adjustment>& steps) {
    adjust_colors(image, steps, output);
    return error(name);
  };
  EXPECT_LE(adjusted("brightness", {{Adjustment::brightness, 1.3}}), 1);
  EXPECT_LE(adjusted("contrast", {{Adjustment::contrast, 0.6}}), 1);
  EXPECT_LE(adjusted("saturation", {{Adjustment::saturation, 1.4}}), 1);
  EXPECT_LE(adjusted("hue", {{Adjustment::hue, -0.4}}), 1);
  EXPECT_LE(adjusted("chained", {{Adjustment::brightness, 1.3},
                                 {Adjustment::hue, 0.07},
                                 {Adjustment::contrast, 1.4},
                                 {Adjustment::saturation, 0.7}}),
            1);
  EXPECT_EQ(adjusted("image", {{Adjustment::hue, 0}}), 0);
  gaussian_blur(image, 1.3, 0, output);
  EXPECT_LE(error("blurred"), 1);
}

TEST_F(Transforms, BlurSpreadsALineBySigma) {
  Image line;
  line.reshape({21, 1});
  for (int y = 0; y < 21; ++y) std::ranges::fill(line.row(y), y == 10 ? 255 : 0);
  for (const double sigma : {0.1, 1.0, 2.0}) {
    gaussian_blur(line.view(), sigma, 0, output);
    double variance = 0;
    for (int y = 0; y < 21; ++y) variance += output.row(y)[0] / 255.0 * (y - 10) * (y - 10);
    EXPECT_NEAR(std::sqrt(variance), sigma < 0.5 ? 0 : sigma, 0.05);
  }
}

TEST_F(Transforms, CropBoxesAreDistributedAsTorchvisions) {
  for (const auto& [name, size] : {std::pair{"boxes", Size{75, 100}}, {"thin_boxes", {20, 110}}}) {
    constexpr int kDraws = 100'000;
    std::vector<double> moments(8);
    for (int draw = 0; draw < kDraws; ++draw) {
      Random random(draw);
      const Box box = random_crop_box(size, {0.2, 1}, {0.75, 4.0 / 3}, random);
      ASSERT_TRUE(box.top + box.size.height <= size.height &&
                  box.left + box.size.width <= size.width);
      size_t i = 0;
      for (const double value : {box.top, box.left, box.size.height, box.size.width}) {
        moments[i] += value / kDraws;
        moments[4 + i++] += value * value / kDraws;
      }
    }
    for (size_t i = 0; i < 4; ++i)
      moments[4 + i] = std::sqrt(moments[4 + i] - moments[i] * moments[i]);
    EXPECT_LT(distance(moments, values_of(torchvision, name)), 0.25) << name;  // 3 standard errors
  }
}

TEST_F(Transforms, ApplyWithTheirProbability) {
  const std::vector<double> plain = through(pipeline("[center_crop]", 30), 0);
  for (const std::string transform : {"horizontal_flip", "grayscale", "solarize",
                                      "gaussian_blur, sigma: 1", "color_jitter, hue: 0.5"}) {
    const Pipeline sometimes = pipeline("[center_crop, {p: 0.3, name: " + transform + "}]", 30);
    int changed = 0;
    for (int64_t draw = 0; draw < 2000; ++draw)
      changed += through(sometimes, draw) != plain ? 1 : 0;
    EXPECT_NEAR(changed, 600, 70) << transform;
  }
}

TEST_F(Transforms, JitterDrawsUniformFactors) {
  const std::vector<uint8_t> gray(3, 100);
  image = {gray.data(), {1, 1}, 3};
  const Pipeline jitter = pipeline("[center_crop, {name: color_jitter, brightness: 0.4}]", 16);
  std::vector<double> levels(2001);
  for (int64_t draw = 0; draw < 2001; ++draw)
    levels[draw] = std::ranges::max(through(jitter, draw));
  std::ranges::sort(levels);
  EXPECT_LE(distance({levels[0], levels[500], levels[1000], levels[1500], levels[2000]},
                     {60, 80, 100, 120, 140}),
            3);
}

}  // namespace
}  // namespace passl::test
