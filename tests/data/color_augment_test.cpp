// Compares views whose colour augmentation was left to a device with those that the loader makes.
#include "core/operations/color_augment.h"

#include "backends/backends.h"
#include "core/runtime/program.h"
#include "tests/support/files.h"
#include "tests/support/recipes.h"

namespace passl::test {
namespace {

TEST(Retouches, MakeTheLoadersViewsUpToRounding) {
  constexpr int64_t kImages = 60;
  constexpr int kSide = 72;
  Image image;
  image.reshape({90, 100});
  Random noise(1);
  for (int y = 0; y < 90; ++y) {
    for (int i = 0; i < 300; ++i)
      image.row(y)[i] = (i % 3 + 1) * (i / 3 + y) / 3 % 200 + noise.below(50);
  }
  for (const char* method : {"method=moco_v2", "method=barlow_twins"}) {  // the second solarises
    const TransformList augment = moco_with({method}, {1000, kSide}).data.augment;
    ASSERT_GE(augment.color_augments().size(), 3);
    const int64_t columns = augment.color_augments().back().end();
    const size_t bytes = augment.bytes_of(0);
    std::vector<uint8_t> whole(kImages * bytes);
    std::vector<uint8_t> begun(whole.size());
    std::vector<float> settings(kImages * columns);
    for (int64_t i = 0; i < kImages; ++i) {
      const Picture picture(image.view());
      augment.apply(picture, Random(i), std::span(whole).subspan(i * bytes, bytes), i % 2);
      augment.apply(picture, Random(i), std::span(begun).subspan(i * bytes, bytes), i % 2,
                    std::span(settings).subspan(i * columns, columns));
    }

    Variables variables;
    const Variable& views =
        variables.declare("views", {DType::u8, {kImages, kSide, kSide, 3}}, Region::exchange);
    const Variable& drawn =
        variables.declare("settings", {DType::f32, {kImages, columns}}, Region::exchange);
    Graph graph;
    for (const op::ColorAugment& color_augment : augment.color_augments())
      graph.update(color_augment, {graph.read(views), graph.read(drawn)}, {views});
    const auto backend = make_cpu_backend();
    Store store(*backend, variables);
    store.write_bytes(views, std::as_bytes(std::span(begun)));
    store.write_bytes(drawn, std::as_bytes(std::span(settings)));
    Program program(*backend, graph);
    program.bind(store);
    program.run();

    const Values want(whole.begin(), whole.end());
    EXPECT_GT(distance({begun.begin(), begun.end()}, want), 100) << "the loader left it undone";
    EXPECT_LE(distance(store.read(views), want), 2) << method;
    EXPECT_LT(relative_error(store.read(views), want), 0.005) << method;
  }
}

TEST(Retouches, AreOnlyThoseThatNothingButFlipsFollow) {
  const auto count = [](const std::vector<std::string>& overrides) {
    return moco_with(overrides).data.augment.color_augments().size();
  };
  EXPECT_EQ(count({"data.augment=[random_resized_crop, grayscale, vertical_flip, solarize]"}), 2);
  EXPECT_EQ(count({"data.augment=[random_resized_crop, grayscale, rotation, solarize]"}), 1);
  EXPECT_EQ(count({"data.augment=[grayscale, random_resized_crop]"}), 0);
  EXPECT_EQ(count({"data.channels=1"}), 0);
}

}  // namespace
}  // namespace passl::test
