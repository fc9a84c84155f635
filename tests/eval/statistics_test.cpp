// Simulates evaluations whose truth is known, and counts how often the intervals and verdicts err.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "backends/backends.h"
#include "core/support/random.h"
#include "eval/probes/linear_probe.h"
#include "eval/statistics/class_scores.h"
#include "eval/statistics/folds.h"
#include "eval/statistics/intervals.h"

namespace passl::test {
namespace {

double normal_draw(Random& random) {
  double value = 0;
  random.fill_normal({&value, 1}, 1);
  return value;
}

double normal_cdf(double x) { return std::erfc(-x / std::sqrt(2.0)) / 2; }

/// Counts how often something happens, in percent.
struct Frequency {
  void add(bool happened) {
    ++trials;
    events += happened ? 1 : 0;
  }
  void add_cover(const Score& score, double truth) {
    add(score.low <= truth && truth <= score.high);
  }
  void add_verdict(const Score& difference) {
    add(std::string_view(verdict_of(difference)) != "unclear");
  }
  /// Also records the figure, for --gtest_output.
  double percent(const std::string& name) const {
    testing::Test::RecordProperty(name, fmt::format("{:.1f}", 100 * events / trials));
    return 100 * events / trials;
  }

  double trials = 0;
  double events = 0;
};

/// Images in groups of 1 to `largest`. A model is right if an image's difficulty, a standard normal
/// variable, is below its skill. The share `correlation` of that variance belongs to the group.
struct Population {
  int groups;
  int largest;
  double correlation;
  double skill;

  std::string name() const {
    return fmt::format("{}x{}_{}_{}", groups, largest, correlation, skill);
  }

  /// Draws the hits of two models, whose difficulties are half shared.
  Dependence draw(Random& random, std::vector<double>& first, std::vector<double>& second,
                  double advantage = 0) const {
    const auto pair = [&] {
      const double shared = normal_draw(random);
      return std::array{(shared + normal_draw(random)) / std::sqrt(2.0),
                        (shared + normal_draw(random)) / std::sqrt(2.0)};
    };
    Dependence dependence;
    first.clear();
    second.clear();
    for (int group = 0; group < groups; ++group) {
      const std::array common = largest > 1 ? pair() : std::array{0.0, 0.0};
      for (int64_t left = random.below(largest); left >= 0; --left) {
        const std::array own = pair();
        const auto difficulty = [&](size_t model) {
          return std::sqrt(correlation) * common.at(model) +
                 std::sqrt(1 - correlation) * own.at(model);
        };
        first.push_back(difficulty(0) < skill ? 1 : 0);
        second.push_back(difficulty(1) < skill + advantage ? 1 : 0);
        if (largest > 1) dependence.groups.push_back(group);
      }
    }
    return dependence;
  }
};

TEST(Intervals, CoverTheTruthAndSeldomTellEqualModelsApart) {
  std::vector<Population> populations;
  for (const double skill : {0.0, 1.3, 2.4}) {  // accuracies of 50%, 90% and 99.2%
    for (const int images : {20, 200}) populations.push_back({images, 1, 0, skill});
    for (const int groups : {8, 40}) {
      for (const double correlation : {0.2, 0.8})
        populations.push_back({groups, 12, correlation, skill});
    }
  }
  Random random(0);
  std::vector<double> first;
  std::vector<double> second;
  Frequency overall;
  for (const Population& population : populations) {
    Frequency covered;
    Frequency called_different;
    Frequency difference_covered;
    const double truth = 100 * normal_cdf(population.skill);
    for (int trial = 0; trial < 600; ++trial) {
      Dependence dependence = population.draw(random, first, second);
      covered.add_cover(accuracy_of(first, dependence), truth);
      if (truth < 95) overall.add_cover(accuracy_of(second, dependence), truth);
      called_different.add_verdict(paired_difference(second, first, dependence));
      dependence = population.draw(random, first, second, -0.5);
      difference_covered.add_cover(paired_difference(second, first, dependence),
                                   100 * normal_cdf(population.skill - 0.5) - truth);
    }
    SCOPED_TRACE(population.name());
    EXPECT_GE(covered.percent("covered_" + population.name()), 92);
    EXPECT_GE(difference_covered.percent("difference_" + population.name()), 92);
    EXPECT_LE(called_different.percent("different_" + population.name()), 6.5);
  }
  EXPECT_NEAR(overall.percent("overall"), 95.5, 2) << "wide intervals would cover too";
}

TEST(Intervals, ARealAdvantageIsFoundAndIgnoredGroupsWouldMislead) {
  Random random(1);
  std::vector<double> first;
  std::vector<double> second;
  Frequency found;
  Frequency misled;
  for (int trial = 0; trial < 200; ++trial) {
    Population{500, 1, 0, 1}.draw(random, first, second, 0.4);  // 84% against 92%
    found.add(std::string_view(verdict_of(paired_difference(second, first, {}))) == "better");
    Population{40, 12, 0.8, 0}.draw(random, first, second);
    misled.add_verdict(paired_difference(second, first, {}));
  }
  EXPECT_GE(found.percent("found"), 95);
  EXPECT_GE(misled.percent("misled"), 15);
}

TEST(Intervals, AreWilsonsForIndependentImages) {
  std::vector<double> hits(263);
  std::fill_n(hits.begin(), 81, 1);
  const Score score = accuracy_of(hits, {});  // the first example of Newcombe (1998)
  EXPECT_NEAR(score.low, 25.53, 0.005);
  EXPECT_NEAR(score.high, 36.62, 0.005);
  EXPECT_STREQ(verdict_of(paired_difference(hits, hits, {})), "unclear");
  const Score one_group = accuracy_of(hits, {.groups = std::vector<int32_t>(hits.size())});
  EXPECT_EQ(one_group.high - one_group.low, 100);
}

/// Draws a classifier's answers. Class 0 is the largest, and each group has one class.
Predictions noisy_answers(Random& random, int groups, int size, int classes, double gap,
                          Dependence& dependence) {
  Predictions answers;
  dependence = {};
  std::vector<double> common(classes);
  std::vector<double> odds(classes);
  for (int group = 0; group < groups; ++group) {
    const auto label = static_cast<int32_t>(random.chance(0.4) ? 0 : random.below(classes));
    random.fill_normal(common, 0.7);
    for (int i = 0; i < size; ++i) {
      random.fill_normal(odds, 0.7);
      for (int c = 0; c < classes; ++c)
        odds[c] = std::exp(odds[c] + common[c] + (c == label ? gap : 0));
      const double total = std::reduce(odds.begin(), odds.end());
      for (const double each : odds) answers.probabilities.push_back(each / total);
      answers.labels.push_back(label);
      answers.predicted.push_back(
          static_cast<int32_t>(std::ranges::max_element(odds) - odds.begin()));
      if (size > 1) dependence.groups.push_back(group);
    }
  }
  return answers;
}

TEST(Intervals, OfScoresByClassCoverTheTruth) {
  const std::array scores{balanced_accuracy, macro_f1, macro_auroc};
  Random random(2);
  Dependence dependence;
  for (const auto& [classes, gap] : {std::pair{2, 1.0}, {2, 3.0}, {4, 2.0}}) {
    const Predictions everything = noisy_answers(random, 50'000, 1, classes, gap, dependence);
    for (size_t s = 0; s < scores.size(); ++s) {
      const double truth = scores.at(s)(everything, {}).value;
      for (const int size : {1, 4}) {
        Frequency covered;
        for (int trial = 0; trial < 300; ++trial) {
          const Predictions sample = noisy_answers(random, 60, size, classes, gap, dependence);
          covered.add_cover(scores.at(s)(sample, dependence), truth);
        }
        const std::string name = fmt::format("score{}_{}_{}_{}", s, classes, gap, size);
        EXPECT_GE(covered.percent(name), 91) << name;
      }
    }
  }
}

TEST(ClassScores, AurocCountsPairsAndHalvesTies) {
  Random random(3);
  Dependence none;
  Predictions answers = noisy_answers(random, 90, 1, 3, 1, none);
  for (double& probability : answers.probabilities) probability = std::round(8 * probability) / 8;
  double mean = 0;
  for (int c = 0; c < 3; ++c) {
    double wins = 0;
    double pairs = 0;
    for (int i = 0; i < 90; ++i) {
      for (int j = 0; j < 90; ++j) {
        if (answers.labels[i] != c || answers.labels[j] == c) continue;
        const double lead = answers.probabilities[3 * i + c] - answers.probabilities[3 * j + c];
        wins += lead == 0 ? 0.5 : static_cast<double>(lead > 0);
        ++pairs;
      }
    }
    mean += 100 * wins / pairs / 3;
  }
  EXPECT_NEAR(macro_auroc(answers, none).value, mean, 1e-9);
  std::ranges::fill(answers.labels, 1);
  EXPECT_TRUE(std::isnan(macro_auroc(answers, none).value));
}

TEST(Folds, AreStratifiedKeepGroupsWholeAndSpareAClassesOnlyGroup) {
  std::vector<int32_t> labels;
  std::vector<int32_t> groups;
  for (int32_t row = 0; row < 123; ++row) {
    groups.push_back(row / 3);
    labels.push_back(row < 90 ? 0 : row / 120 + 1);  // 30, 10 and 1 groups
  }
  const std::vector<int32_t> folds = stratified_folds(labels, groups, 5, 0);
  for (size_t row = 0; row < folds.size(); ++row) EXPECT_EQ(folds[row], folds[row / 3 * 3]);
  EXPECT_EQ(folds.back(), kNoFold);
  const std::vector<FoldRows> rounds = rounds_of(folds);
  ASSERT_EQ(rounds.size(), 5);
  for (const FoldRows& round : rounds) {
    EXPECT_EQ(std::ranges::count(values_at(labels, round.scored), 0), 18);
    EXPECT_EQ(std::ranges::count(values_at(labels, round.scored), 1), 6);
    EXPECT_EQ(round.fitted.size(), 99);
  }
  EXPECT_NE(stratified_folds(labels, groups, 5, 1), folds);
  for (int32_t& group : groups) group = 1000 - group;
  EXPECT_EQ(stratified_folds(labels, groups, 5, 0), folds);
}

/// Returns each row's hit, when the real probe is cross-validated on noisy features.
std::vector<double> cross_validated_hits(Backend& backend, Random& random, int64_t rows,
                                         int64_t columns, double gap, uint64_t seed) {
  LabelledFeatures data{{columns}, {}};
  std::vector<double> row(columns);
  std::vector<int32_t> alone(rows);
  std::iota(alone.begin(), alone.end(), 0);
  for (const int32_t i : alone) {
    data.labels.push_back(i % 2);
    random.fill_normal(row, 1);
    row[i % 2] += gap;
    data.features.append(std::vector<float>(row.begin(), row.end()));
  }
  const passl::Examples all(data);
  std::vector<double> hits(rows);
  for (const FoldRows& round : rounds_of(stratified_folds(data.labels, alone, 5, seed))) {
    const std::vector<double> own =
        LinearProbe(backend, all.select(round.fitted), 2).predict(all.select(round.scored)).hits();
    for (size_t i = 0; i < own.size(); ++i) hits[round.scored[i]] = own[i];
  }
  return hits;
}

TEST(Intervals, HoldForCrossValidationOfTheRealProbe) {
  const auto backend = make_cpu_backend();
  const Dependence dependence{.is_cross_validated = true};
  Random random(4);
  Frequency covered;
  Frequency called_different;
  for (const double gap : {0.0, 1.0}) {
    std::vector<Score> scores;
    for (int trial = 0; trial < 50; ++trial) {
      const std::vector<double> first = cross_validated_hits(*backend, random, 60, 6, gap, trial);
      const std::vector<double> second = cross_validated_hits(*backend, random, 60, 6, gap, trial);
      called_different.add_verdict(paired_difference(second, first, dependence));
      scores.push_back(accuracy_of(first, dependence));
      scores.push_back(accuracy_of(second, dependence));
    }
    // The truth is the accuracy to expect from a probe that is fitted to this many rows.
    double truth = 0;
    for (const Score& score : scores) truth += score.value / static_cast<double>(scores.size());
    for (const Score& score : scores) covered.add_cover(score, truth);
  }
  EXPECT_NEAR(covered.percent("covered"), 95, 4);
  EXPECT_LE(called_different.percent("different"), 8);
}

}  // namespace
}  // namespace passl::test
