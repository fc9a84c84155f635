#include <set>

#include "data/batches.h"
#include "tests/support/files.h"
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

  /// In batches of 10, so 4 steps an epoch.
  std::vector<Batch> steps(int64_t first, int64_t end, int threads, uint64_t seed = 0) {
    return drain(training_batches(*dataset, augment, {seed, 10, 2, first, end}, bad), threads);
  }

  static std::vector<int64_t> samples_of(const std::vector<Batch>& batches) {
    std::vector<int64_t> all;
    for (const Batch& batch : batches)
      all.insert(all.end(), batch.samples.begin(), batch.samples.end());
    return all;
  }

  Scratch scratch;
  std::unique_ptr<const Dataset> dataset;
  Pipeline augment = moco_with({"data.image_size=8"}).augment;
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

}  // namespace
}  // namespace passl::test
