#include "eval/knn.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "eval/products.h"

namespace passl {
namespace {

Matrix with_unit_rows(Matrix matrix) {
  for (int64_t i = 0; i < matrix.rows(); ++i) {
    double squares = 0;
    for (const double value : matrix.row(i)) squares += value * value;
    if (squares == 0) continue;
    const double length = std::sqrt(squares);
    for (float& value : matrix.row(i)) value = static_cast<float>(value / length);
  }
  return matrix;
}

/// (-similarity, index) of the `count` most similar, nearest first.
void find_nearest(std::span<const float> similarities, size_t count,
                  std::vector<std::pair<float, size_t>>& nearest) {
  nearest.clear();
  for (size_t i = 0; i < similarities.size(); ++i) {  // a heap, with the farthest kept on top
    if (nearest.size() == count) {
      if (-similarities[i] >= nearest.front().first) continue;
      std::ranges::pop_heap(nearest);
      nearest.pop_back();
    }
    nearest.emplace_back(-similarities[i], i);
    std::ranges::push_heap(nearest);
  }
  std::ranges::sort_heap(nearest);
}

}  // namespace

std::vector<int32_t> knn_predict(Backend& backend, const LabelledFeatures& train,
                                 const Matrix& queries, KnnSettings settings) {
  std::vector<int32_t> predictions(queries.rows());
  std::vector<double> votes(std::ranges::max(train.labels) + 1);
  std::vector<std::pair<float, size_t>> nearest;
  for_each_product_row(backend, with_unit_rows(queries), with_unit_rows(train.features),
                       [&](int64_t query, std::span<const float> similarities) {
                         find_nearest(similarities, settings.neighbours, nearest);
                         std::ranges::fill(votes, 0);
                         for (const auto& [distance, index] : nearest) {
                           // Relative to the nearest, whose vote is then 1 at any temperature.
                           votes[train.labels[index]] +=
                               std::exp((nearest[0].first - distance) / settings.temperature);
                         }
                         predictions[query] =
                             static_cast<int32_t>(std::ranges::max_element(votes) - votes.begin());
                       });
  return predictions;
}

}  // namespace passl
