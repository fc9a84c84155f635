// Neighbour graphs, clusters, maps and selections, and the calibration of a classifier.

#include <cmath>
#include <set>

#include <gtest/gtest.h>

#include "backends/backends.h"
#include "core/support/random.h"
#include "data/loading/class_balance.h"
#include "eval/explore/map.h"
#include "eval/explore/neighbour_graph.h"
#include "eval/explore/selection.h"
#include "eval/probes/linear_head.h"

namespace passl::test {
namespace {

/// Row i lies near centre i % centres. Later columns vary less, as real features' components do.
Matrix blobs(int64_t rows, int64_t columns, int64_t centres, double spread) {
  Matrix result{columns, std::vector<float>(rows * columns)};
  std::vector<double> centre(columns);
  std::vector<double> offset(columns);
  for (int64_t i = 0; i < rows; ++i) {
    Random(1).at(i % centres).fill_normal(centre, 1);
    Random(2).at(i).fill_normal(offset, spread);
    for (int64_t c = 0; c < columns; ++c)
      result.row(i)[c] = static_cast<float>((centre[c] + offset[c]) / std::sqrt(1 + c));
    normalize(result.row(i));
  }
  return result;
}

TEST(Explore, TheIndexFindsNearlyAllOfTheTrueNeighboursOnAnyThreads) {
  const auto backend = make_cpu_backend();
  const Matrix rows = blobs(6000, 96, 40, 0.7);
  const NeighbourGraph exact = find_neighbour_graph(*backend, rows, {});
  const NeighbourGraph indexed = find_neighbour_graph(*backend, rows, {.most_exact_rows = 0});
  const NeighbourGraph threaded =
      find_neighbour_graph(*backend, rows, {.threads = 3, .most_exact_rows = 0});
  double found = 0;
  for (int64_t row = 0; row < exact.rows; ++row) {
    for (const NeighbourGraph::Edge& edge : indexed.of(row))
      found += edge.distance <= exact.of(row).back().distance ? 1 : 0;
    ASSERT_TRUE(std::ranges::equal(indexed.of(row), threaded.of(row), {},
                                   &NeighbourGraph::Edge::row, &NeighbourGraph::Edge::row));
  }
  EXPECT_GT(found / static_cast<double>(exact.edges.size()), 0.95);
  float nearest = 2;
  for (int64_t other = 1; other < rows.rows(); ++other)
    nearest = std::min(nearest, 1 - dot_product(rows.row(0), rows.row(other)));
  EXPECT_EQ(exact.of(0).front().distance, nearest);
}

TEST(Explore, RowsThatAreAllEqualStillGetNeighboursClustersAndAMap) {
  const auto backend = make_cpu_backend();
  for (const Matrix& rows : {blobs(300, 80, 1, 0), Matrix{80, std::vector<float>(80 * 300)}}) {
    const NeighbourGraph graph = find_neighbour_graph(*backend, rows, {.most_exact_rows = 0});
    for (const NeighbourGraph::Edge& edge : graph.of(7)) EXPECT_NE(edge.row, 7);
    EXPECT_EQ(select_for_labelling(*backend, rows, fixed_sample(300, 300), {}, 5).size(), 5U);
    for (const MapPoint& point : map_of(*backend, rows))
      ASSERT_TRUE(point[0] >= 0 && point[1] <= 1);
  }
}

TEST(Explore, ASelectionCoversTheClustersThatHaveNoLabelYet) {
  const auto backend = make_cpu_backend();
  const Matrix rows = blobs(400, 32, 8, 0.05);
  const std::vector<int64_t> all = fixed_sample(400, 400);
  std::set<int64_t> covered;
  for (const int64_t row :
       select_for_labelling(*backend, rows, std::span(all).subspan(3), std::span(all).first(3), 5))
    covered.insert(row % 8);
  EXPECT_EQ(covered, (std::set<int64_t>{3, 4, 5, 6, 7}));
}

TEST(Explore, TheMapKeepsClustersApart) {
  const std::vector<MapPoint> map = map_of(*make_cpu_backend(), blobs(240, 32, 12, 0.3));
  for (const MapPoint& point : map) {
    const auto nearest = std::ranges::min_element(map, {}, [&](const MapPoint& other) {
      return &other == &point ? 9 : std::hypot(other[0] - point[0], other[1] - point[1]);
    });
    ASSERT_EQ((nearest - map.begin()) % 12, (&point - map.data()) % 12);
  }
}

/// Answers of a head with the logits (0, gain * x), for labels that are 1 with the odds exp(truth *
/// x).
Predictions answers_for(const LinearHead& head, int images, double truth) {
  Predictions answers;
  Random random(0);
  for (int i = 0; i < images; ++i) {
    const auto x = static_cast<float>(random.uniform(-3, 3));
    answers.append({.labels = {random.chance(1 / (1 + std::exp(-truth * x))) ? 1 : 0},
                    .probabilities = head.probabilities({&x, 1})});
  }
  return answers;
}

TEST(Calibration, RecoversTheTrueOddsAndIsNeverCertainOfAFewImages) {
  for (const float gain : {0.2F, 5.0F}) {
    LinearHead head{{1, {0, gain}}, {0, 0}};
    EXPECT_NEAR(head.calibrate(answers_for(head, 20'000, 1)), gain, 0.04 * gain);
    EXPECT_NEAR(head.weights.values[1], 1, 0.04);
  }
  LinearHead head{{1, {0, 1}}, {0, 0}};
  head.calibrate(answers_for(head, 10, 1e3));
  const float typical = 1.5F;
  EXPECT_LT(head.probabilities({&typical, 1})[1], 0.97);
}

TEST(ClassBalance, DrawsEachClassEquallyAndEachOfItsImagesInTurn) {
  std::vector<int32_t> labels(30, 2);
  labels[4] = labels[9] = labels[20] = 0;
  const ClassBalance balance(labels);
  std::vector<int> draws(labels.size());
  for (int64_t epoch = 0; epoch < 9; ++epoch) {
    for (int64_t place = 0; place < 30; ++place) ++draws[balance.image_at(epoch, place, Random(0))];
  }
  for (size_t i = 0; i < labels.size(); ++i) EXPECT_EQ(draws[i], labels[i] == 0 ? 45 : 5);
}

}  // namespace
}  // namespace passl::test
