#include <cmath>
#include <set>

#include <gtest/gtest.h>

#include "backends/arithmetic/scalar.h"
#include "core/graph/float16.h"
#include "core/support/random.h"

namespace passl::test {
namespace {

TEST(Random, DependsOnTheKeyAloneAndNotOnEarlierDraws) {
  Random used(3);
  used.bits();
  EXPECT_EQ(used.at("view").at(5).bits(), Random(3).at("view").at(5).bits());
  const std::set<uint64_t> draws{Random(3).at(1).at(2).bits(), Random(3).at(2).at(1).bits(),
                                 Random(4).at(1).at(2).bits(), Random(3).at("1").at(2).bits()};
  EXPECT_EQ(draws.size(), 4);
}

// Every stored run depends on these. The values come from the same definitions, worked in Python.
TEST(Random, KeepsItsSequence) {
  EXPECT_EQ(Random(0).bits(), 0xa706dd2f4d197e6fULL);
  EXPECT_EQ(Random(7).at("view").at(3).bits(), 0x774ca210c0347498ULL);
}

TEST(Random, NormalHasTheRightMoments) {
  std::vector<double> values(200'001);
  Random(0).fill_normal(values, 2);
  const auto moment = [&](int power) {
    double total = 0;
    for (const double value : values) total += std::pow(value, power);
    return total / static_cast<double>(values.size());
  };
  EXPECT_NEAR(moment(1), 0, 0.02);
  EXPECT_NEAR(moment(2), 4, 0.05);
  EXPECT_NEAR(moment(4), 48, 1.5);
}

TEST(Random, PermutationsHitEveryIndexOnce) {
  for (const int64_t count : {1, 2, 3, 63, 64, 65, 1000, 4097}) {
    std::set<int64_t> seen;
    for (int64_t i = 0; i < count; ++i) seen.insert(Random(count).permuted(i, count));
    EXPECT_EQ(std::ssize(seen), count);
    EXPECT_EQ(*seen.rbegin(), count - 1);
  }
}

TEST(Random, PermutationsSendNeighboursToIndependentPlaces) {
  constexpr int64_t kCount = 10;
  constexpr int64_t kTrials = 45'000;
  std::vector<double> pairs(kCount * kCount);
  for (int64_t trial = 0; trial < kTrials; ++trial) {
    const Random order = Random(0).at(trial);
    ++pairs[order.permuted(0, kCount) * kCount + order.permuted(1, kCount)];
  }
  double chi_square = 0;
  for (const double seen : pairs) chi_square += seen > 0 ? std::pow(seen - 500, 2) / 500 : 0;
  EXPECT_LT(chi_square, 140);  // 89 degrees of freedom: above this once in 2,000
}

TEST(Float16, HasIeeesValuesAndRoundsToTheNearestEven) {
  const auto value = [](unsigned bits) { return to_float(static_cast<Float16>(bits)); };
  const auto bits_of = [](float x) { return static_cast<unsigned>(from_float<Float16>(x)); };
  for (unsigned bits = 0; bits < 0x7C00; ++bits) {
    const auto exponent = static_cast<int>(bits / 1024);
    ASSERT_EQ(value(bits),
              std::ldexp(bits % 1024 + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25));
    ASSERT_EQ(bits_of(-value(bits)), bits + 0x8000);
    const float halfway = (value(bits) + std::min(value(bits + 1), 65536.0F)) / 2;
    ASSERT_EQ(bits_of(halfway), bits + bits % 2);
    ASSERT_EQ(bits_of(std::nextafter(halfway, 0.0F)), bits);
    ASSERT_EQ(bits_of(std::nextafter(halfway, INFINITY)), bits + 1);
  }
  EXPECT_EQ(value(bits_of(-1e30F)), -INFINITY);
  EXPECT_TRUE(std::isnan(value(bits_of(NAN))));
}

TEST(BFloat16, RoundsToNearestEvenAndKeepsNan) {
  const auto round = [](float value) { return to_float(from_float<BFloat16>(value)); };
  EXPECT_EQ(round(1 + 0x1p-8F), 1);
  EXPECT_EQ(round(1 + 0x3p-8F), 1 + 0x1p-6F);
  EXPECT_EQ(round(-1 - 0x1.1p-8F), -1 - 0x1p-7F);
  EXPECT_TRUE(std::isnan(round(std::bit_cast<float>(0x7FFFFFFFU))));
  EXPECT_TRUE(std::isinf(round(INFINITY)));
}

TEST(Arithmetic, ExponentialIsWithinTwoUnitsInTheLastPlace) {
  Random random(0);
  for (int i = 0; i < 100'000; ++i) {
    const auto x = static_cast<float>(random.uniform(-87, 88));
    ASSERT_NEAR(arithmetic::exponential(x) / std::exp(static_cast<double>(x)), 1, 0x1p-22) << x;
  }
}

}  // namespace
}  // namespace passl::test
