// Compares each transform with torchvision's results, which tools/oracle/augmentations.py stored.

#include <cmath>
#include <numbers>
#include <utility>

#include "data/augment/color.h"
#include "data/augment/geometry.h"
#include "data/augment/noise.h"
#include "tests/support/files.h"
#include "tests/support/images.h"
#include "tests/support/recipes.h"

namespace passl::test {
namespace {

class Transforms : public testing::Test {
 protected:
  /// The largest difference from torchvision's result, in levels.
  double error(const std::string& name) const {
    return distance(pixels_of(output.view()), values_of(torchvision, name));
  }

  /// The picture after a recipe's list of transforms.
  std::vector<double> through(const TransformList& transforms, int64_t draw) const {
    std::vector<uint8_t> view(transforms.bytes_of(0));
    transforms.apply(image, Random(draw), view);
    return {view.begin(), view.end()};
  }
  static TransformList list_of(const std::string& list, int size) {
    return moco_with({"data.augment=" + list, fmt::format("data.image_size={}", size)})
        .data.augment;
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

TEST_F(Transforms, ByolsJitterAddsBrightnessAndScalesHsvsSaturation) {
  adjust_colors_as_byol(image,
                        {{{Adjustment::brightness, 1.2F},
                          {Adjustment::contrast, 1.3F},
                          {Adjustment::saturation, 1.4F}}},
                        output);
  EXPECT_LE(error("as_byol"), 1);
}

TEST_F(Transforms, CropsFlipGrayAndSolarizeAreExact) {
  EXPECT_EQ(through(list_of("[{name: resize, size: 19}, center_crop]", 16), 0),
            values_of(torchvision, "resize_then_center"));
  center_crop(image, {40, 40}, output);
  EXPECT_EQ(error("padded_center"), 0);
  orient(image, Orientation::mirror, output);
  EXPECT_EQ(error("flipped"), 0);
  orient(image, Orientation::upside_down, output);
  EXPECT_EQ(error("upside_down"), 0);
  orient(image, Orientation::clockwise, output);
  EXPECT_EQ(error("clockwise"), 0);
  Random unused(0);
  erase(image, {3, 5, {10, 20}}, {.levels = {0.2, 0.2, 0.2}}, unused, output);
  EXPECT_EQ(error("erased"), 0);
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

// OpenCV places a sample to within a 32nd of a pixel, and the picture goes from black to white in
// one.
TEST_F(Transforms, RotationIsWithinAThirtySecondOfAPixel) {
  rotate(image, 25, output);
  EXPECT_LE(error("rotated"), 8);
}

TEST_F(Transforms, OnFloatsTheyAreTorchvisionsWithoutRounding) {
  Image floats;
  image = conform(image, {.is_deep = true}, floats);
  resize(image, {11, 14}, Interpolation::bilinear, output);
  EXPECT_LT(error("deep_shrunk"), 1e-6);
  adjust_colors(image,
                {{{Adjustment::brightness, 1.3},
                  {Adjustment::hue, 0.07},
                  {Adjustment::contrast, 1.4},
                  {Adjustment::saturation, 0.7}}},
                output);
  EXPECT_LT(error("deep_chained"), 2e-4);  // torchvision's red weighs 0.2989, not 0.299
  to_gray(image, output);
  EXPECT_LT(error("deep_gray"), 2e-4);
  gaussian_blur(image, 1.3, 0, output);
  EXPECT_LT(error("deep_blurred"), 1e-6);
  solarize(image, 128, output);
  EXPECT_LT(error("deep_solarized"), 1e-6);
  rotate(image, 25, output);
  EXPECT_LT(error("deep_rotated"), 1.0 / 32);
  Random unused(0);
  erase(image, {3, 5, {10, 20}}, {.levels = {0.2, 0.2, 0.2}}, unused, output);
  EXPECT_LT(error("deep_erased"), 1e-6);
}

// One channel takes the plain loops, and three the vector ones.
TEST_F(Transforms, EveryChannelIsResizedAsItWouldBeAlone) {
  Random random(0);
  const auto size = [&] {
    return Size{static_cast<int>(1 + random.below(70)), static_cast<int>(1 + random.below(70))};
  };
  for (int trial = 0; trial < 300; ++trial) {
    const int channels = trial % 3 == 0 ? 5 : 3;
    const Size from = size();
    const Size to = size();
    const auto how = static_cast<Interpolation>(trial % 2);
    const Image all = noise_image(from, {channels}, trial);
    resize(all.view(), to, how, output);
    const Values run_and_share_errors = pixels_of(output.view());
    const int channel = trial % channels;
    Image one;
    one.reshape(from, {1});
    for (int i = 0; i < from.height * from.width; ++i)
      one.row(0).data()[i] = all.view().pixels[i * channels + channel];
    resize(one.view(), to, how, output);
    for (int i = 0; i < to.height * to.width; ++i)
      ASSERT_EQ(output.view().pixels[i], run_and_share_errors[i * channels + channel]) << trial;
  }
}

TEST_F(Transforms, WithoutThreeChannelsGreyIsTheirMean) {
  const std::vector<uint8_t> bands{10, 20, 30, 100, 50, 50, 50, 50};
  image = {bands.data(), {1, 2}, 8, {4}};
  adjust_colors(image, {{{Adjustment::hue, 0.3}, {Adjustment::saturation, 0.5}}}, output);
  EXPECT_THAT(output.row(0), testing::ElementsAre(25, 30, 35, 70, 50, 50, 50, 50));
  adjust_colors(image, {{{Adjustment::brightness, 2}, {Adjustment::contrast, 0}}}, output);
  EXPECT_THAT(output.row(0), testing::Each(90));
}

TEST_F(Transforms, NoiseIsGaussianWithItsDeviation) {
  const std::vector<float> half(200'000, 0.5);
  Random random(0);
  add_noise({reinterpret_cast<const uint8_t*>(half.data()), {1, 200'000}, 800'000, {1, Depth::f32}},
            0.1, random, output);
  Values moments(
      4);  // mean, variance, the share beyond two deviations, and neighbours' correlation
  double last = 0;
  for (const double value : pixels_of(output.view())) {
    const double z = (value - 0.5) / 0.1;
    const Values terms{z, z * z, std::abs(z) > 2 ? 1.0 : 0.0, z * std::exchange(last, z)};
    for (size_t i = 0; i < 4; ++i) moments[i] += terms[i] / 200'000;
  }
  EXPECT_LT(distance(moments, {0, 1, 0.0455, 0}), 0.01);
}

TEST_F(Transforms, RotationsAndQuarterTurnsAreUniform) {
  Image dot;
  dot.reshape({41, 41}, {1});
  std::fill_n(dot.row(0).data(), 41 * 41, 0);
  dot.row(20)[38] = 255;
  image = dot.view();
  const auto angles = [&](const std::string& transform) {
    const TransformList turning = list_of("[center_crop, " + transform + "]", 41);
    Values all(1001);
    for (int64_t draw = 0; draw < 1001; ++draw) {
      const Values view = through(turning, draw);
      const auto [row, column] =
          std::div(static_cast<int>(std::ranges::max_element(view) - view.begin()) / 3, 41);
      all[draw] = std::atan2(20 - row, column - 20) * 180 / std::numbers::pi;
    }
    std::ranges::sort(all);
    return Values{all[125], all[375], all[625], all[875]};
  };
  EXPECT_LT(distance(angles("{name: rotation, degrees: 40}"), {-30, -10, 10, 30}), 4);
  EXPECT_LT(distance(angles("quarter_turn"), {-90, 0, 90, 180}), 1e-9);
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
  for (const auto& [name, size] : {std::pair{"boxes", Size{75, 100}},
                                   {"thin_boxes", {20, 110}},
                                   {"erased_boxes", {75, 100}}}) {
    constexpr int kDraws = 100'000;
    std::vector<double> moments(8);
    for (int draw = 0; draw < kDraws; ++draw) {
      Random random(draw);
      const Box box =
          name[0] == 'e' ? random_erased_box(size, {0.02, 0.33}, {0.3, 3.3}, random).value_or(Box{})
                         : random_crop_box(size, {0.2, 1}, {0.75, 4.0 / 3}, random);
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
  const std::vector<double> plain = through(list_of("[center_crop]", 30), 0);
  for (const std::string transform :
       {"horizontal_flip", "vertical_flip", "erasing", "gaussian_noise, sigma: 0.1",
        "rotation, degrees: 180", "grayscale", "solarize", "gaussian_blur, sigma: 1",
        "color_jitter, hue: 0.5"}) {
    const TransformList sometimes = list_of("[center_crop, {p: 0.3, name: " + transform + "}]", 30);
    int changed = 0;
    for (int64_t draw = 0; draw < 2000; ++draw)
      changed += through(sometimes, draw) != plain ? 1 : 0;
    EXPECT_NEAR(changed, 600, 70) << transform;
  }
}

TEST_F(Transforms, JitterDrawsUniformFactors) {
  const std::vector<uint8_t> gray(3, 100);
  image = {gray.data(), {1, 1}, 3};
  const TransformList jitter = list_of("[center_crop, {name: color_jitter, brightness: 0.4}]", 16);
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
