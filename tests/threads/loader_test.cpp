#include "data/loading/loader.h"

#include <algorithm>

#include <gmock/gmock.h>

namespace passl::test {
namespace {

TEST(Loader, HandsOverWholeBatchesAndStopsInTheMiddle) {
  const auto fill = [](int64_t batch, int64_t row, std::span<const std::span<uint8_t>> views) {
    for (const std::span<uint8_t> view : views) std::ranges::fill(view, batch);
    return row;
  };
  Loader loader({.end_batch = 100, .rows = 13, .views = 2, .view_bytes = 64, .fill = fill}, 4);
  for (int batch = 0; batch < 50; ++batch)
    EXPECT_THAT(loader.next().views, testing::Each(testing::Each(batch)));
}

}  // namespace
}  // namespace passl::test
