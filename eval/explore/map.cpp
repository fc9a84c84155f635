#include "eval/explore/map.h"

#include <algorithm>

#include "core/support/random.h"
#include "eval/explore/neighbour_graph.h"

namespace passl {
namespace {

void fit_into_square(std::vector<MapPoint>& points, float side) {
  for (const size_t axis : {0, 1}) {
    const auto [low, high] =
        std::ranges::minmax(points, {}, [&](const MapPoint& point) { return point.at(axis); });
    const float span = high.at(axis) - low.at(axis);
    for (MapPoint& point : points)
      point.at(axis) = side * (span > 0 ? (point.at(axis) - low.at(axis)) / span : 0.5F);
  }
}

/// Takes a step of gradient descent for `point`. A pair's similarity is 1 / (1 + distance^2).
void move_point(MapPoint& point, const MapPoint& other, bool are_neighbours, float rate) {
  const MapPoint gap{point[0] - other[0], point[1] - other[1]};
  const float square = gap[0] * gap[0] + gap[1] * gap[1];
  const float force = (are_neighbours ? -2 : 2 / (square + 1e-3F)) / (1 + square);
  for (const size_t axis : {0, 1})
    point.at(axis) += rate * std::clamp(force * gap.at(axis), -4.0F, 4.0F);
}

}  // namespace

std::vector<MapPoint> map_of(Backend& backend, const Matrix& directions) {
  constexpr int kEpochs = 200;
  constexpr int kRepulsions = 5;
  const NeighbourGraph graph = find_neighbour_graph(backend, directions, {.degree = 10});
  const Matrix start = principal_coordinates(backend, directions, 2);
  std::vector<MapPoint> points(graph.rows);
  for (int64_t i = 0; i < graph.rows; ++i) points[i] = {start.row(i)[0], start.row(i)[1]};
  fit_into_square(points, 10);
  Random random = Random(0).at("map");
  for (int epoch = 0; epoch < kEpochs; ++epoch) {
    const float rate = 0.5F * static_cast<float>(kEpochs - epoch) / kEpochs;
    for (int64_t row = 0; row < graph.rows; ++row) {
      for (const NeighbourGraph::Edge& edge : graph.of(row)) {
        move_point(points[row], points[edge.row], /*are_neighbours=*/true, rate);
        move_point(points[edge.row], points[row], /*are_neighbours=*/true, rate);
        for (int i = 0; i < kRepulsions; ++i)
          move_point(points[row], points[random.below(graph.rows)], /*are_neighbours=*/false, rate);
      }
    }
  }
  fit_into_square(points, 1);
  return points;
}

}  // namespace passl
