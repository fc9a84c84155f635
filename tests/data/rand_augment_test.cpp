// RandAugment against timm's results, which tools/oracle/rand_augment.py stored, and the erasing
// that goes with it in fine-tuning.

#include "data/augment/rand_augment.h"

#include <cmath>
#include <map>

#include "tests/support/files.h"
#include "tests/support/images.h"
#include "tests/support/recipes.h"

namespace passl::test {
namespace {

class RandAugmentTest : public testing::Test {
 protected:
  /// Returns a list that applies the transform to the central 20 x 20 pixels.
  static TransformList list_with(const std::string& transform) {
    return moco_with({"data.augment=[center_crop, " + transform + "]", "data.image_size=20"})
        .data.augment;
  }
  Values view_of(const TransformList& list, uint64_t seed) const {
    std::vector<uint8_t> view(list.bytes_of(0));
    list.apply(image, Random(seed), view);
    return {view.begin(), view.end()};
  }

  SafetensorsFile timm = fixture("rand_augment");
  std::vector<std::byte> bytes = timm.read("image");
  ImageView image{reinterpret_cast<const uint8_t*>(bytes.data()), {21, 26}, 26 * kImageChannels};
  Image output;
};

TEST_F(RandAugmentTest, EachOperationGivesTimmsPixels) {
  for (const auto& [level, interpolation] :
       {std::pair{9, Interpolation::bicubic}, {-4, Interpolation::bilinear}}) {
    const RandAugment augment{.interpolation = interpolation, .fill = {124, 116, 104}};
    for (int index = 0; index < RandAugment::kOperations; ++index) {
      const std::string name = fmt::format("{}.{}", index, level);
      augment.apply(static_cast<RandAugment::Operation>(index), level, image, output);
      // A warp rounds down, so the last bit of a double may decide a level.
      const bool warps = index == RandAugment::rotate || index >= RandAugment::shear_x;
      EXPECT_LE(distance(pixels_of(output.view()), values_of(timm, name)), warps ? 1 : 0) << name;
      EXPECT_LT(relative_error(pixels_of(output.view()), values_of(timm, name)), 1e-3) << name;
      EXPECT_NE(values_of(timm, name), pixels_of(image)) << name;
    }
  }
}

TEST_F(RandAugmentTest, DrawsEachOperationAndDirectionEvenlyAndSkipsHalf) {
  const TransformList once = list_with("{name: rand_augment, count: 1, magnitude_std: 0}");
  std::map<Values, int> counts;
  for (uint64_t seed = 0; seed < 6000; ++seed) ++counts[view_of(once, seed)];
  const Values plain = view_of(list_with("{name: rand_augment, p: 0}"), 0);
  EXPECT_NEAR(counts[plain], 3000, 120);
  counts.erase(plain);
  // Six operations have one direction, and nine have two.
  EXPECT_EQ(std::ranges::count_if(counts, [](const auto& c) { return abs(c.second - 200) < 50; }),
            6);
  EXPECT_EQ(std::ranges::count_if(counts, [](const auto& c) { return abs(c.second - 100) < 40; }),
            18);

  const TransformList usual = list_with("rand_augment");
  counts.clear();
  for (uint64_t seed = 0; seed < 2000; ++seed) ++counts[view_of(usual, seed)];
  EXPECT_NEAR(counts[plain], 500, 60);
  EXPECT_GT(counts.size(), 1000) << "the magnitude varies";
  EXPECT_EQ(counts.count(view_of(usual, 7)), 1) << "a seed gives the same view again";
}

TEST_F(RandAugmentTest, TakesAnyChannelsButOnlyBytes) {
  for (const int channels : {1, 5}) {
    const Image bands = noise_image({1, 7}, {.channels = channels}, 0);
    const RandAugment augment{.fill = std::vector<uint8_t>(channels, 9)};
    for (int index = 0; index < RandAugment::kOperations; ++index) {
      augment.apply(static_cast<RandAugment::Operation>(index), 10, bands.view(), output);
      EXPECT_EQ(output.view().bytes(), bands.view().bytes());
    }
    EXPECT_EQ(pixels_of(output.view()), pixels_of(bands.view())) << "a shift of under half a row";
  }
  EXPECT_THAT(
      refusal([] { moco_with({"data.augment=[center_crop, rand_augment]", "data.depth=float"}); }),
      mentions("rand_augment", "data.depth"));
}

TEST_F(RandAugmentTest, ErasingFillsEachChannelWithItsOwnNoise) {
  const TransformList list = list_with(
      "{name: erasing, p: 1, scale: 0.9025, ratio: 1, value: [0.2, 0.4, 1], noise: [0, 0.1, 0.1]}");
  Values mean(3);
  Values square(3);
  constexpr int kDraws = 2000;
  for (uint64_t seed = 0; seed < kDraws; ++seed) {
    const Values view = view_of(list, seed);
    for (size_t c = 0; c < 3; ++c) {
      const double value =
          view[size_t{3} * (10 * 20 + 10) + c] / 255;  // within every box of 19 x 19
      mean[c] += value / kDraws;
      square[c] += value * value / kDraws;
    }
  }
  // The third channel's noise is clipped at white, which leaves half of a normal distribution.
  EXPECT_LT(distance(mean, {0.2, 0.4, 1 - 0.1 * 0.399}), 0.007);
  EXPECT_NEAR(square[0], 0.2 * 0.2, 1e-9);
  EXPECT_NEAR(std::sqrt(square[1] - mean[1] * mean[1]), 0.1, 0.005);
}

}  // namespace
}  // namespace passl::test
