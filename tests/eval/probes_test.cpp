// Tests the probes and their numerics on synthetic features, for which the right answer is known.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/backends.h"
#include "core/support/random.h"
#include "eval/features/feature_table.h"
#include "eval/numerics/linear_algebra.h"
#include "eval/probes/knn.h"
#include "eval/probes/linear_probe.h"
#include "eval/probes/ridge.h"
#include "eval/probes/sgd_probe.h"
#include "eval/probes/softmax_regression.h"
#include "tests/checks/local_ranks.h"
#include "tests/support/confusable_features.h"
#include "tests/support/files.h"

namespace passl::test {
namespace {

/// Returns rows of unit Gaussian noise. In a row of class c, feature c is raised by `gap`.
LabelledFeatures clusters(int64_t rows, int classes, int64_t columns, double gap, uint64_t seed) {
  LabelledFeatures data{{columns}, {}};
  Random random(seed);
  std::vector<double> row(columns);
  for (int64_t i = 0; i < rows; ++i) {
    data.labels.push_back(static_cast<int32_t>(i * classes / rows));  // sorted, like a folder
    random.fill_normal(row, 1);
    row[data.labels.back()] += gap;
    data.features.append(std::vector<float>(row.begin(), row.end()));
  }
  return data;
}

template <class Change>
LabelledFeatures changed(LabelledFeatures data, const Change& change) {
  for (int64_t i = 0; i < data.features.rows(); ++i) change(data.features.row(i));
  return data;
}

double accuracy(const LabelledFeatures& train, const LabelledFeatures& val, int classes) {
  const auto backend = make_cpu_backend();
  const std::vector<int64_t> ranks = LinearProbe(*backend, train, classes).predict(val).ranks;
  return static_cast<double>(std::ranges::count(ranks, 0)) / static_cast<double>(ranks.size());
}

/// Fits ridge regression with an intercept to all rows but one, by gradient descent, and returns
/// whether it classifies that row rightly.
bool is_right_without(int64_t left_out, const LabelledFeatures& data, int classes) {
  const int64_t columns = data.features.columns;
  std::vector<double> scores;
  for (int label = 0; label < classes; ++label) {
    std::vector<double> weights(columns + 1);
    const auto predict = [&](int64_t i) {
      return std::inner_product(weights.begin() + 1, weights.end(), data.features.row(i).begin(),
                                weights[0]);
    };
    for (int step = 0; step < 400; ++step) {
      std::vector<double> gradient(columns + 1);
      for (int64_t i = 0; i < data.features.rows(); ++i) {
        const double error = i == left_out ? 0 : predict(i) - (data.labels[i] == label ? 1 : 0);
        gradient[0] += error;
        for (int64_t c = 0; c < columns; ++c) gradient[c + 1] += error * data.features.row(i)[c];
      }
      for (int64_t c = 1; c <= columns; ++c)
        gradient[c] += static_cast<double>(columns) * weights[c];
      add_scaled(weights, -0.008, gradient);
    }
    scores.push_back(predict(left_out));
  }
  return std::ranges::max_element(scores) - scores.begin() == data.labels[left_out];
}

TEST(Ridge, LeaveOneOutEqualsFittingOnceForEachImage) {
  constexpr int64_t kRows = 40;
  for (uint64_t seed = 0; seed < 4; ++seed) {
    const LabelledFeatures raw = clusters(kRows, 3, 12, 1, seed);
    LabelledFeatures data = raw;
    for (int64_t c = 0; c < data.features.columns; ++c) {
      double sum = 0;
      double squares = 0;
      for (int64_t i = 0; i < kRows; ++i) {
        sum += raw.features.row(i)[c];
        squares += raw.features.row(i)[c] * raw.features.row(i)[c];
      }
      const double deviation = std::sqrt(squares / kRows - sum * sum / (kRows * kRows));
      for (int64_t i = 0; i < kRows; ++i) data.features.row(i)[c] /= static_cast<float>(deviation);
    }
    double right = 0;
    for (int64_t i = 0; i < kRows; ++i) right += is_right_without(i, data, 3) ? 1 : 0;
    EXPECT_DOUBLE_EQ(leave_one_out_accuracy(raw), 100 * right / kRows) << seed;
  }
}

TEST(LinearProbe, ReachesTheBayesRateWhateverTheScale) {
  const LabelledFeatures train = clusters(3000, 2, 10, std::sqrt(2.0), 0);
  const LabelledFeatures val = clusters(10'001, 2, 10, std::sqrt(2.0), 1);
  const double plain = accuracy(train, val, 2);
  EXPECT_NEAR(plain, 0.8413, 0.012);  // the centres are two deviations apart: Phi(1)
  for (const float scale : {1e-6F, 0.01F, 100.0F}) {
    const auto rescale = [&](std::span<float> row) {
      for (size_t c = 0; c < row.size(); ++c)
        row[c] = (row[c] + 5) * scale * static_cast<float>(c + 1);
    };
    EXPECT_NEAR(accuracy(changed(train, rescale), changed(val, rescale), 2), plain, 0.001) << scale;
  }
}

TEST(LinearProbe, FindsASignalUnderStrongCorrelationAndDeadFeatures) {
  const auto bury = [](std::span<float> row) {
    for (size_t c = 0; c < 8; ++c) row[c] += 60 * row[8];
    row[8] = 0;
    row[9] = 3;
  };
  const LabelledFeatures train = clusters(3000, 3, 10, 5, 0);
  EXPECT_GT(accuracy(changed(train, bury), changed(clusters(999, 3, 10, 5, 1), bury), 3), 0.99);
}

TEST(LinearProbe, CopesWithFewImages) {
  const LabelledFeatures val = clusters(100, 2, 3, 30, 1);
  for (const int64_t images : {4, 10, 40})
    EXPECT_GT(accuracy(clusters(images, 2, 3, 30, 0), val, 2), 0.9) << images;
}

TEST(LinearProbe, GetsNoCreditForTies) {
  const auto blank = [](std::span<float> row) { std::ranges::fill(row, 1); };
  const LabelledFeatures data = changed(clusters(100, 4, 4, 0, 0), blank);
  EXPECT_EQ(accuracy(data, data, 4), 0.25);
}

TEST(SoftmaxRegression, EndsWhereTheGradientVanishes) {
  constexpr int kClasses = 3;
  constexpr int64_t kColumns = 6;
  constexpr int64_t kRows = 2500;  // a block and a part of one
  constexpr double kPenalty = 0.01;
  const LabelledFeatures data =
      changed(clusters(kRows, kClasses, kColumns, 1, 0), [](auto row) { row.back() = 1; });
  const auto backend = make_cpu_backend();
  std::vector<double> weights(kClasses * kColumns);
  SoftmaxRegression(*backend, data, kClasses).fit(weights, {0, kRows}, kPenalty, 1e-5);

  std::vector<double> gradient;
  gradient.reserve(weights.size());
  for (int64_t i = 0; i < std::ssize(weights); ++i)
    gradient.push_back(i % kColumns == kColumns - 1 ? 0 : kPenalty * weights[i]);
  for (int64_t i = 0; i < kRows; ++i) {
    const auto x = data.features.row(i);
    std::vector<double> odds(kClasses);
    for (int k = 0; k < kClasses; ++k)
      odds[k] = std::exp(std::inner_product(x.begin(), x.end(), &weights[k * kColumns], 0.0));
    for (int k = 0; k < kClasses; ++k) {
      const double miss =
          odds[k] / std::reduce(odds.begin(), odds.end()) - (data.labels[i] == k ? 1 : 0);
      for (int c = 0; c < kColumns; ++c) gradient[k * kColumns + c] += miss * x[c] / kRows;
    }
  }
  EXPECT_THAT(gradient, testing::Each(testing::DoubleNear(0, 2e-3)));
}

/// Returns features that are hard to fit. They are centred, and their last column is all ones.
LabelledFeatures confusable(int64_t rows, int64_t columns, int64_t classes) {
  FeatureTable table(columns, size_t{1} << 30U);
  append_confusable_features(*make_cpu_backend(), table, rows, columns, classes, Random(1));
  const passl::Examples examples = table.examples();
  LabelledFeatures data{{}, examples.labels};
  examples.for_each_block(0, rows, rows, [&](const Matrix& all, auto) { data.features = all; });
  return changed(data, [](std::span<float> row) {
    for (float& value : row) value = (value - 0.4F) / 0.65F;
    row.back() = 1;
  });
}

TEST(SoftmaxRegression, StopsNearTheMinimumInFewPassesOnConfusableClasses) {
  constexpr int64_t kRows = 6000;
  constexpr int64_t kColumns = 64;
  constexpr int64_t kClasses = 100;
  constexpr double kPenalty = 1e-3;
  const LabelledFeatures data = confusable(kRows, kColumns, kClasses);
  const auto backend = make_cpu_backend();
  SoftmaxRegression regression(*backend, data, kClasses);
  std::vector<double> weights(kClasses * kColumns);
  // The preconditioner needs probabilities that already tell the classes apart.
  regression.fit(weights, {0, kRows}, 10 * kPenalty, 1e-2);
  const double passes_before = regression.passes();
  const Minimum loose = regression.fit(weights, {0, kRows}, kPenalty, 1e-3);
  const double loose_passes = regression.passes() - passes_before;
  const Minimum tight = regression.fit(weights, {0, kRows}, kPenalty, 1e-6);
  EXPECT_TRUE(loose.converged);
  EXPECT_LT(loose.value, 1.005 * tight.value);
  EXPECT_LT(loose_passes, 16);
  EXPECT_LT(regression.passes(), 55);
}

TEST(SoftmaxRegression, ApproachesTheMinimumAlikeOnAnyNumberOfRanks) {
  constexpr int64_t kRows = 6000;
  constexpr int64_t kColumns = 32;
  constexpr int64_t kClasses = 20;
  const LabelledFeatures data = confusable(kRows, kColumns, kClasses);
  const auto approached = [&](ProcessGroup& ranks) {
    const passl::Examples all = data;
    const passl::Examples own(kColumns, data.labels, [&](int64_t row, std::span<float> features) {
      return row * ranks.size() / kRows == ranks.rank() && all.read(row, features);
    });
    const auto backend = make_cpu_backend();
    std::vector<double> weights(kClasses * kColumns);
    SoftmaxRegression(*backend, own, kClasses, ranks).approach(weights, 0.01);
    return weights;
  };
  const std::vector<double> alone = approached(single_process());
  EXPECT_EQ(approached(single_process()), alone);
  EXPECT_TRUE(run_as_threads(
      2, [&](ProcessGroup& ranks) { return distance(approached(ranks), alone) < 1e-4; }));

  const auto backend = make_cpu_backend();
  SoftmaxRegression regression(*backend, data, kClasses);
  std::vector<double> weights = alone;
  regression.fit(weights, {0, kRows}, 0.01, 1e-6);
  EXPECT_NEAR(regression.loss(alone, {0, kRows}), regression.loss(weights, {0, kRows}), 0.02);
}

TEST(LinearProbe, FitsManyRowsOfUnevenClassesInFewPasses) {
  constexpr int64_t kClasses = 30;
  LabelledFeatures data = confusable(200'000, 16, kClasses);
  for (int32_t& label : data.labels) label = label < 10 ? 0 : label;  // Nine classes have no rows.
  const auto backend = make_cpu_backend();
  const LinearProbe::Effort effort = LinearProbe(*backend, data, kClasses).effort();
  EXPECT_TRUE(effort.converged);
  EXPECT_GT(effort.final_passes, 5);  // four epochs and a gradient
  EXPECT_LT(effort.final_passes, 11);
  EXPECT_GT(effort.passes, effort.final_passes + 1);
  EXPECT_LT(effort.passes, 65);
}

TEST(Lbfgs, SaysWhetherItConverged) {
  Minimization problem{.evaluate =
                           [](std::span<const double> x, std::span<double> gradient) {
                             gradient[0] = std::sinh(x[0]);
                             return std::cosh(x[0]);
                           },
                       .precondition = [](std::span<double> /*vector*/) {},
                       .max_iterations = 2};
  std::vector<double> x{3};
  EXPECT_FALSE(minimize(problem, x).converged);
  problem.max_iterations = 50;
  const Minimum minimum = minimize(problem, x);
  EXPECT_TRUE(minimum.converged);
  EXPECT_NEAR(minimum.value, 1, 1e-5);
}

int32_t vote_by_sorting(const LabelledFeatures& train, std::span<const float> query,
                        KnnSettings knn) {
  const auto dot = [](auto a, auto b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  std::vector<std::pair<double, int32_t>> all;
  for (int64_t i = 0; i < train.features.rows(); ++i) {
    const auto row = train.features.row(i);
    all.emplace_back(dot(row, query) / std::sqrt(dot(row, row) * dot(query, query)),
                     train.labels[i]);
  }
  std::ranges::sort(all, std::greater<>());
  all.resize(std::min<size_t>(all.size(), knn.neighbours));
  std::vector<double> votes(4);
  for (const auto& [cosine, label] : all) votes[label] += std::exp(cosine / knn.temperature);
  return static_cast<int32_t>(std::ranges::max_element(votes) - votes.begin());
}

TEST(Knn, AgreesWithAPlainSort) {
  const LabelledFeatures train = clusters(150, 4, 6, 1, 0);
  const LabelledFeatures val = clusters(301, 4, 6, 1, 1);
  const auto backend = make_cpu_backend();
  for (const KnnSettings knn : {KnnSettings{1, 0.1}, KnnSettings{20, 0.5}, KnnSettings{200, 0.1}}) {
    const std::vector<int32_t> predictions = knn_predict(*backend, train, val.features, knn);
    for (int64_t i = 0; i < val.features.rows(); ++i) {
      ASSERT_EQ(predictions[i], vote_by_sorting(train, val.features.row(i), knn)) << i;
    }
  }
}

TEST(Knn, CarriesNeighboursFromBlockToBlock) {
  const LabelledFeatures train = clusters(20'000, 4, 6, 1, 0);
  const LabelledFeatures val = clusters(4200, 4, 6, 1, 1);
  const auto predictions = knn_classify(*make_cpu_backend(), train, val, {5, 0.1});
  ASSERT_EQ(predictions.size(), 4200);
  for (int64_t i = 0; i < 4200; i += 41)
    ASSERT_EQ(predictions[i], vote_by_sorting(train, val.features.row(i), {5, 0.1})) << i;
}

TEST(FeatureTable, GivesBackItsRowsWhateverItsBudget) {
  const LabelledFeatures data = clusters(50, 3, 7, 1, 0);
  for (const size_t budget : {0, 300, 1 << 20}) {
    FeatureTable table(7, budget);
    for (int64_t i = 0; i < 50; ++i) table.append(data.features.row(i), data.labels[i]);
    EXPECT_LE(table.bytes_in_memory(), budget);
    const passl::Examples examples = table.examples();
    EXPECT_EQ(examples.labels, data.labels);
    Matrix all{7};
    examples.for_each_block(0, 50, 16,
                            [&](const Matrix& block, auto /*rows*/) { all.append(block.values); });
    EXPECT_EQ(all.values, data.features.values);
  }
}

TEST(Cholesky, ItsInverseFactorUndoesTheMatrix) {
  constexpr size_t kSize = 300;  // more than two strips
  std::vector<double> matrix(kSize * kSize);
  for (size_t i = 0; i < matrix.size(); ++i)
    matrix[i] = std::pow(0.8, std::abs(static_cast<int>(i / kSize) - static_cast<int>(i % kSize)));
  std::vector<double> x(kSize);
  Random(0).fill_normal(x, 1);
  std::vector<double> y(kSize);
  for (size_t i = 0; i < kSize; ++i) y[i] = dot(x, std::span(matrix).subspan(i * kSize));

  const std::vector<double> inverse = inverse_cholesky_factor(matrix, kSize);
  std::vector<double> back(kSize);
  for (size_t i = 0; i < kSize; ++i)
    add_scaled(back, dot(y, std::span(inverse).subspan(i * kSize)),
               std::span(inverse).subspan(i * kSize));
  EXPECT_LT(distance(back, x), 1e-9);
}

TEST(Cholesky, CopesWithAMatrixThatRoundingHasLeftIndefinite) {
  const std::vector<double> matrix{1, 1 + 1e-5, 1 + 1e-5, 1};
  const std::vector<double> inverse = inverse_cholesky_factor(matrix, 2);
  EXPECT_NEAR(inverse[0], 1, 1e-3);
  EXPECT_EQ(inverse[1], 0);
  EXPECT_THAT(inverse[3], testing::AllOf(testing::Gt(1), testing::Lt(1e4)));
}

TEST(SgdProbe, EachRateFollowsMomentumSgdEvenBesideOneThatDiverges) {
  constexpr int kClasses = 3;
  constexpr int kColumns = 4;
  constexpr int kRows = 9;
  const auto backend = make_cpu_backend();
  SgdProbe probe(*backend, kColumns, kClasses, kRows, {1e39, 0.3});
  std::vector<double> weights(kClasses * (kColumns + 1));
  std::vector<double> velocity(weights.size());
  for (int step = 0; step < 4; ++step) {
    const LabelledFeatures batch = clusters(kRows, kClasses, kColumns, 2, step);
    const double schedule = 1.0 / (step + 1);
    probe.step(batch, schedule);
    for (double& value : velocity) value *= 0.9;
    for (int i = 0; i < kRows; ++i) {
      std::vector<double> x(batch.features.row(i).begin(), batch.features.row(i).end());
      x.push_back(1);
      std::vector<double> odds(kClasses);
      for (int k = 0; k < kClasses; ++k)
        odds[k] = std::exp(dot(x, std::span(weights).subspan(k * x.size())));
      for (int k = 0; k < kClasses; ++k) {
        const double miss =
            odds[k] / std::reduce(odds.begin(), odds.end()) - (batch.labels[i] == k ? 1 : 0);
        add_scaled(std::span(velocity).subspan(k * x.size(), x.size()), miss / kRows, x);
      }
    }
    add_scaled(weights, -0.3 * schedule, velocity);
  }
  const std::vector<Matrix> found = probe.weights();
  EXPECT_LT(distance({found[1].values.begin(), found[1].values.end()}, weights), 1e-5);
  const LabelledFeatures val = clusters(30, kClasses, kColumns, 2, 9);
  const Predictions diverged = linear_predict(*backend, found[0], passl::Examples(val).with_ones());
  EXPECT_EQ(diverged.top1(), 0);
  EXPECT_EQ(diverged.top5(), 0);
}

TEST(Predictions, BalancedAccuracyWeighsTheClassesThatAreThereAlike) {
  const Predictions predictions{{0, 0, 0, 0, 2}, {0, 0, 0, 1, 0}};
  EXPECT_EQ(predictions.top1(), 60);
  EXPECT_EQ(predictions.balanced(), 37.5);
  EXPECT_THAT(predictions.per_class(3), testing::ElementsAre(75, testing::IsNan(), 0));
  EXPECT_THAT(predictions.confusion(0, 3), testing::ElementsAre(3, 1, 0));
}

TEST(FewLabels, EveryClassKeepsItsShareAndAtLeastOne) {
  std::vector<int32_t> labels(203, 0);
  labels[5] = labels[50] = labels[100] = 1;
  const std::vector<int64_t> rows = draw_from_each_class(labels, 0.1, 0);
  EXPECT_EQ(rows.size(), 21);
  EXPECT_EQ(std::ranges::count_if(rows, [&](int64_t row) { return labels[row] == 1; }), 1);
  EXPECT_NE(rows, draw_from_each_class(labels, 0.1, 1));
  EXPECT_TRUE(std::ranges::includes(draw_from_each_class(labels, 0.5, 0), rows));
}

TEST(Knn, AClassWithoutVotesNeverWins) {
  const LabelledFeatures train{{2, {-1, 0, -1, 1}}, {0, 2}};
  EXPECT_THAT(knn_predict(*make_cpu_backend(), train, {2, {1, 0}}, {1, 1e-4}),
              testing::ElementsAre(2));
}

TEST(Knn, IgnoresScale) {
  const LabelledFeatures val = clusters(101, 2, 6, 30, 1);
  for (const float scale : {0.01F, 1.0F, 100.0F}) {
    const auto by = [&](std::span<float> row) {
      for (float& x : row) x *= scale;
    };
    EXPECT_EQ(knn_predict(*make_cpu_backend(), changed(clusters(100, 2, 6, 30, 0), by),
                          changed(val, by).features, {1, 0.1}),
              val.labels)
        << scale;
  }
}

}  // namespace
}  // namespace passl::test
