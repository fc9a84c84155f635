// Tests how stored values become a network's input: ranges, missing data and alpha.

#include <algorithm>

#include "core/support/random.h"
#include "data/inspect/survey.h"
#include "tests/support/files.h"
#include "tests/support/images.h"

namespace passl::test {
namespace {

/// A dataset whose images are computed when they are fetched.
class Drawn final : public Dataset {
 public:
  /// Computes a value from the image's index, the value's place in the image, and a uniform draw.
  using Value = std::function<double(int64_t image, int place, double draw)>;

  Drawn(PixelType type, Value value) : type_(type), value_(std::move(value)) {}

  int64_t size() const override { return 60; }
  std::string name(int64_t index) const override { return fmt::format("{}.png", index); }
  Labels labels() const override { return {}; }
  uint64_t fingerprint() const override { return 0; }

  Picture fetch(int64_t index, const Demand& /*demand*/, Image& buffer) const override {
    buffer.reshape({20, 20}, type_);
    Random random(index);
    for (int i = 0; i < 400 * type_.channels; ++i) {
      const double value = value_(index, i, random.uniform());
      if (type_.depth == Depth::u8) buffer.row(0).data()[i] = static_cast<uint8_t>(value);
      if (type_.depth == Depth::u16)
        buffer.row<uint16_t>(0).data()[i] = static_cast<uint16_t>(value);
      if (type_.depth == Depth::f32) buffer.row<float>(0).data()[i] = static_cast<float>(value);
    }
    return Picture(buffer.view());
  }

  Values seen_as(const PixelFormat& format, int64_t index = 0) const {
    Image stored;
    Image converted;
    return pixels_of(conform(fetch(index, {}, stored).pixels, format, converted));
  }

  PixelFormat fitted() const { return {1, true, survey(*this).range}; }

 private:
  PixelType type_;
  Value value_;
};

constexpr PixelType kDeepGrey{1, Depth::u16};

TEST(Levels, AddingAConstantTo16BitDataChangesNoView) {
  Random random(0);
  for (int trial = 0; trial < 25; ++trial) {
    const double span = std::exp2(random.uniform(3, 14));
    const auto offset = static_cast<double>(random.below(30'000));
    const auto level = [=](int64_t image, int place, double draw) {
      if (trial % 3 == 1 && place == image) return std::floor(2 * span);  // a hot pixel
      return std::floor(span * std::pow(draw, 1 + trial % 4) *
                        (0.5 + static_cast<double>(image) / 120));
    };
    const Drawn plain(kDeepGrey, level);
    const Drawn shifted(kDeepGrey, [&](auto... at) { return level(at...) + offset; });
    const Values view = plain.seen_as(plain.fitted(), trial);
    ASSERT_LT(distance(shifted.seen_as(shifted.fitted(), trial), view), 1e-6) << trial;
    ASSERT_GT(std::ranges::max(view) - std::ranges::min(view), 0.3) << trial;
  }
}

TEST(Levels, HotPixelsFillsAndOneOddImageDoNotSetTheRange) {
  for (const PixelType type : {kDeepGrey, PixelType{1, Depth::f32}}) {
    const Drawn scans(type, [](int64_t image, int place, double draw) -> double {
      if (image == 7) return 60'000 * draw;
      if (place < 100) return 0;
      return place % 200 == 0 ? 65'000 + place : 32'000 + 1000 * draw;
    });
    const Interval range = survey(scans).range.value_or(Interval{});
    EXPECT_NEAR(range.low, 32'000, 1);
    EXPECT_NEAR(range.high, 33'000, 1);
  }
}

TEST(Levels, MissingDataIsLeftOutOfEveryFit) {
  const Drawn tagged({1, Depth::u16, false, 3900}, [](int64_t, int place, double draw) {
    return place < 200 ? 3900 : 3501 * draw;
  });
  const PixelFormat format = tagged.fitted();
  EXPECT_EQ(format.range.value_or(Interval{}).high, 3500);
  EXPECT_NEAR(measure_channels(tagged, format).mean[0], 0.5, 0.01);
  EXPECT_EQ(tagged.seen_as(format)[0], 0);
  const Drawn bytes({1, Depth::u8, false, 255},
                    [](int64_t, int place, double) { return place < 200 ? 255 : 51; });
  EXPECT_EQ(measure_channels(bytes, {1}).mean[0], 0.2);

  Image buffer;
  EXPECT_EQ(decode_picture(sample_file("sparse_marked"), {}, {}, buffer).pixels.type.no_data, 999);
}

TEST(Levels, EachDepthIsScaledByItsOwnRange) {
  const Drawn bytes({1}, [](int64_t, int place, double) { return place % 256; });
  const Drawn twelve(
      kDeepGrey, [](int64_t, int place, double) { return std::round(place % 256 * 4095.0 / 255); });
  EXPECT_EQ(twelve.seen_as({}), bytes.seen_as({})) << "by a model that has no range";

  const Scratch scratch;
  for (int i = 0; i < 4; ++i) {
    scratch.write(fmt::format("{}.png", i), sample_file("ramp_12"));
    scratch.write(fmt::format("{}.tif", i), sample_file("same_float_tiff"));
  }
  const Survey both = survey(*open_dataset(scratch.path()));
  EXPECT_EQ(both.range.value_or(Interval{}).high, 4095);
  EXPECT_EQ(both.float_range.value_or(Interval{}).high, 1);
}

TEST(Levels, AnotherScaleIsToldFromDarkScenes) {
  const auto losses = [](const std::function<double(int64_t)>& high) {
    const Drawn images(kDeepGrey,
                       [&](int64_t image, int, double draw) { return high(image) * draw; });
    return sample_losses(images, {1, true, Interval{0, 4000}});
  };
  EXPECT_THAT(losses([](int64_t i) { return i < 6 ? 64'000 : 4000; }).misfit(),
              mentions("6 of 60", "beyond"));
  EXPECT_THAT(losses([](int64_t i) { return i < 6 ? 250 : 4000; }).misfit(),
              mentions("6 of 60", "flat"));
  const PixelLosses scenes = losses([](int64_t i) { return 60.0 * static_cast<double>(i + 1); });
  EXPECT_EQ(scenes.faint.count, 4);
  EXPECT_EQ(scenes.misfit(), "");
}

TEST(Alpha, InkOnATransparentSheetShowsWhetherBlackOrWhite) {
  for (const double ink : {0.0, 255.0}) {
    const Drawn sheet({2, Depth::u8, true}, [&](int64_t, int place, double) {
      return place % 2 == 0 ? ink : (place == 1 ? 255 : 0);
    });
    const Values seen = sheet.seen_as({1});
    EXPECT_EQ(seen[0], ink);
    EXPECT_EQ(seen[1], 255 - ink);
    EXPECT_EQ(sheet.seen_as({.channels = 1, .blends_alpha = false})[1], ink);
  }
}

TEST(Alpha, AFourthBandThatIsMarkedSoIsKept) {
  const Drawn scene({4, Depth::u16, true}, [](int64_t, int, double draw) { return 9000 * draw; });
  EXPECT_EQ(survey(scene).channels, 4);
  EXPECT_EQ(sample_losses(scene, {}).lost_band.count, 60);
}

}  // namespace
}  // namespace passl::test
