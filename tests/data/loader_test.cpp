// Tests the batches that the loader makes, from files, from the cache and from packs.

#include <set>

#include "data/loading/batches.h"
#include "data/sources/cache.h"
#include "data/sources/pack.h"
#include "tests/support/allocations.h"
#include "tests/support/files.h"
#include "tests/support/images.h"
#include "tests/support/recipes.h"

namespace passl::test {
namespace {

class Loading : public testing::Test {
 protected:
  Loading() {
    for (int i = 0; i < 43; ++i) scratch.write(fmt::format("{:02}.ppm", i), noisy_picture(i));
    dataset = open_dataset(scratch.path());
  }

  static std::vector<Batch> drain(const LoaderPlan& plan, int threads) {
    Loader loader(plan, threads);
    std::vector<Batch> batches;
    for (int64_t i = plan.first_batch; i < plan.end_batch; ++i) batches.push_back(loader.next());
    return batches;
  }

  /// The batches have 10 images, so an epoch has 4 steps.
  std::vector<Batch> steps(int64_t first, int64_t end, int threads, uint64_t seed = 0) {
    return drain(
        training_batches(
            *dataset, augment,
            {.seed = seed, .batch_size = 10, .views = 2, .first_step = first, .end_step = end},
            bad),
        threads);
  }

  static std::vector<int64_t> samples_of(const std::vector<Batch>& batches) {
    std::vector<int64_t> all;
    for (const Batch& batch : batches)
      all.insert(all.end(), batch.samples.begin(), batch.samples.end());
    return all;
  }

  Scratch scratch;
  std::unique_ptr<const Dataset> dataset;
  TransformList augment = moco_with({"data.image_size=8"}).data.augment;
  std::vector<std::string> reported;
  BadImages bad{
      [this](const std::string& name, const std::string& /*reason*/) { reported.push_back(name); }};
};

TEST_F(Loading, BatchesDependOnlyOnSeedAndStep) {
  const std::vector<Batch> alone = steps(0, 10, 1);
  const std::vector<Batch> crowd = steps(3, 10, 7);
  for (size_t i = 0; i < crowd.size(); ++i) {
    EXPECT_EQ(crowd[i].samples, alone[3 + i].samples);
    EXPECT_EQ(crowd[i].views, alone[3 + i].views);
  }
  EXPECT_NE(alone[0].views[0], alone[0].views[1]);
  EXPECT_NE(steps(0, 1, 1, 1)[0].samples, alone[0].samples);
}

TEST_F(Loading, EachEpochIsAFreshOrderWithoutRepeats) {
  const std::vector<int64_t> first = samples_of(steps(0, 4, 2));
  const std::vector<int64_t> second = samples_of(steps(4, 8, 2));
  EXPECT_EQ(std::set(first.begin(), first.end()).size(), 40);
  EXPECT_EQ(std::set(second.begin(), second.end()).size(), 40);
  EXPECT_NE(std::set(first.begin(), first.end()), std::set(second.begin(), second.end()));
}

TEST_F(Loading, AnImageLooksDifferentInEachEpoch) {
  std::set<std::vector<uint8_t>> looks;
  for (const Batch& batch : steps(0, 12, 2)) {
    for (auto row = batch.views[0].begin(); row != batch.views[0].end(); row += 192)
      looks.emplace(row, row + 192);
  }
  EXPECT_EQ(looks.size(), 120);
}

TEST_F(Loading, BadImagesAreNamedOnceAndReplacedAlike) {
  scratch.write("05.ppm", "");
  std::filesystem::remove(scratch / "17.ppm");
  const std::vector<int64_t> samples = samples_of(steps(0, 12, 3));
  EXPECT_THAT(reported, testing::UnorderedElementsAre(scratch / "05.ppm", scratch / "17.ppm"));
  EXPECT_THAT(samples, testing::Each(testing::Not(testing::AnyOf(5, 17, kNoSample))));
  EXPECT_EQ(samples_of(steps(0, 12, 1)), samples);
}

TEST_F(Loading, RanksMakeTheirOwnRowsOfOneGloballyShuffledBatch) {
  scratch.write("05.ppm", "");
  const std::vector<Batch> whole = steps(0, 8, 1);
  const auto part = [&](int64_t first, int64_t rows) {
    return drain(
        training_batches(
            *dataset, augment,
            {.batch_size = 10, .views = 2, .end_step = 8, .first_row = first, .rows = rows}, bad),
        2);
  };
  std::vector<Batch> joined = part(0, 6);
  const std::vector<Batch> second = part(6, 4);
  for (size_t step = 0; step < whole.size(); ++step) {
    std::ranges::copy(second[step].samples, std::back_inserter(joined[step].samples));
    std::ranges::copy(second[step].views[1], std::back_inserter(joined[step].views[1]));
    EXPECT_EQ(joined[step].samples, whole[step].samples);
    EXPECT_EQ(joined[step].views[1], whole[step].views[1]);
  }
  // Each rank sees both ends of the sorted names.
  EXPECT_LT(std::ranges::min(samples_of(second)), 5);
  EXPECT_GT(std::ranges::max(samples_of(second)), 37);
}

TEST_F(Loading, FilesCacheAndPackGiveTheSameViews) {
  for (const std::string& name : fixture("files").names()) {
    if (name.starts_with("file.") && !name.starts_with("file.shard")) {
      scratch.write(name + ".jpg",
                    sample_file(name.substr(5)));  // the many-band ones are unreadable here
    }
  }
  dataset = open_dataset(scratch.path());
  const std::vector<Batch> from_files = steps(0, 24, 2);
  ASSERT_FALSE(reported.empty());
  const Scratch elsewhere;
  write_pack(*dataset, elsewhere / "a.pack");
  const auto files = std::move(dataset);
  for (const size_t budget : {0, 20'000, 1'000'000}) {
    dataset = budget == 0 ? open_dataset(elsewhere / "a.pack") : with_cache(*files, budget);
    EXPECT_EQ(dataset->fingerprint(), files->fingerprint());
    const std::vector<Batch> again = steps(0, 24, 2);
    for (size_t i = 0; i < again.size(); ++i)
      ASSERT_EQ(again[i].views, from_files[i].views) << budget;
  }
  std::filesystem::remove(scratch / "00.ppm");
  EXPECT_NO_THROW(read_rgb(*dataset, 0)) << "it should come from the cache";
  dataset.reset();
}

TEST_F(Loading, APackNoticesDamage) {
  const Scratch elsewhere;
  elsewhere.write("images/a/1.ppm", noisy_picture(0, 4));
  elsewhere.write("images/b/2.ppm", "");
  write_pack(*open_dataset(elsewhere / "images"), elsewhere / "whole");
  EXPECT_THAT(classes_of(*open_dataset(elsewhere / "whole")), testing::ElementsAre("a", "b"));
  const std::string whole = read_file(elsewhere / "whole");
  for (size_t i = 0; i < whole.size(); ++i) {
    ASSERT_THAT(refusal([&] { open_dataset(elsewhere.write("broken", whole.substr(0, i))); }),
                mentions("broken"))
        << i;
    if (i >= 64 + 48 && i < 128) continue;  // padding
    std::string flipped = whole;
    flipped[i] ^= 0x10;
    ASSERT_ANY_THROW(read_rgb(*open_dataset(elsewhere.write("broken", flipped)), 0)) << i;
  }
  EXPECT_THAT(refusal([&] { open_dataset(elsewhere / "whole", {.reduce_to = 99}); }),
              mentions("reduce_to"));
}

TEST_F(Loading, APackOfFormatOneOpens) {
  const auto pack = open_dataset(PASSL_SOURCE_DIR "/tests/fixtures/version1.pack");
  EXPECT_THAT(classes_of(*pack), testing::ElementsAre("bands", "broken", "colour"));
  Image image;
  EXPECT_EQ(pixels_of(pack->fetch(0, {}, image).pixels),
            values_of(fixture("files"), "values.bands_2"));
  EXPECT_THROW(read_rgb(*pack, 1), BadImage);
  image = read_rgb(*pack, 2);
  EXPECT_EQ(pixels_of(image.view()), values_of(fixture("files"), "rgb.same_png"));
}

TEST_F(Loading, ViewsOfAJpegAllocateNoImage) {
  const Scratch photos;
  photos.write("a.jpg", sample_file("progressive_jpeg"));
  dataset = open_dataset(photos.path());
  const LoaderPlan plan =
      training_batches(*dataset, augment, {.batch_size = 1, .views = 2, .end_step = 1}, bad);
  std::array<uint8_t, 192> view{};
  const std::array<std::span<uint8_t>, 2> views{view, view};
  const auto epochs = [&] {
    for (int64_t step = 0; step < 50; ++step) plan.fill(step, 0, views);
  };
  epochs();
  EXPECT_EQ(largest_allocation_in(epochs), 0);
}

TEST_F(Loading, BoxesSayWhereEachViewLiesAndLocalViewsAreSmall) {
  const Scratch ramps;
  std::string file = "P6\n100 50\n255\n";  // red counts columns, and green rows
  for (int i = 0; i < 5000; ++i)
    file += {static_cast<char>(i % 100), static_cast<char>(i / 100), 0};
  ramps.write("a.ppm", file);
  dataset = open_dataset(ramps.path());
  augment = moco_with({"data.image_size=[20, 30]", "data.local_crops={count: 2, size: 8}",
                       "data.augment=[{name: random_resized_crop, scale: [0.3, 1]}, "
                       "horizontal_flip, vertical_flip]"},
                      {.takes_steps = false})
                .data.augment;
  for (const Batch& batch : drain(
           training_batches(*dataset, augment,
                            {.batch_size = 1, .views = 4, .end_step = 30, .with_boxes = true}, bad),
           1)) {
    for (size_t view = 0; view < 4; ++view) {
      const Values box = decode(std::as_bytes(std::span(batch.views[4 + view])), DType::f32);
      const std::vector<uint8_t>& pixels = batch.views[view];
      ASSERT_EQ(pixels.size(), view < 2 ? 20 * 30 * 3 : 8 * 8 * 3);
      const Values corners{pixels[0] / 100.0, pixels[1] / 50.0, pixels.end()[-3] / 100.0,
                           pixels.end()[-2] / 50.0};
      EXPECT_LT(distance(box, corners), 0.08);
      const double area = std::abs((box[2] - box[0]) * (box[3] - box[1]));
      EXPECT_TRUE(view < 2 ? area > 0.28 : area < 0.15) << area;
    }
  }
}

TEST_F(Loading, DataThatVanishesEndsTheRun) {
  std::filesystem::remove_all(scratch.path());
  EXPECT_THROW(steps(0, 4, 2), std::runtime_error);
}

TEST_F(Loading, EvaluationSeesEachReadableImageOnceInOrder) {
  scratch.write("05.ppm", "");
  std::vector<int64_t> expected(48, kNoSample);
  for (int i = 0; i < 43; ++i) expected[i] = i == 5 ? kNoSample : i;
  EXPECT_EQ(samples_of(drain(evaluation_batches(*dataset, augment, 16, bad), 3)), expected);
}

TEST_F(Loading, ATaggedJpegIsUprightInTrainingAndEvaluation) {
  const auto views = [&](const std::string& file) {
    const Scratch folder;
    folder.write("a.jpg", file);
    const auto one = open_dataset(folder.path());
    return std::pair(
        drain(training_batches(*one, augment, {.batch_size = 1, .views = 2, .end_step = 1}, bad),
              1)[0]
            .views,
        drain(evaluation_batches(*one, augment, 1, bad), 1)[0].views);
  };
  for (int tag = 1; tag <= 8; ++tag) {
    const std::string jpeg = sample_file(fmt::format("turned_jpeg_{}", tag));
    Image image = decode_rgb(jpeg);
    const Size size = image.view().size;
    std::string upright = fmt::format("P6\n{} {}\n255\n", size.width, size.height);
    for (const double level : pixels_of(image.view()))
      upright += static_cast<char>(static_cast<uint8_t>(level));
    EXPECT_EQ(views(jpeg), views(upright)) << tag;
  }
}

}  // namespace
}  // namespace passl::test
