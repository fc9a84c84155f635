#include "eval/probes/knn.h"

#include <algorithm>
#include <cmath>

#include "eval/numerics/products.h"

namespace passl {
namespace {

constexpr int64_t kKnownInBlock = 8192;
constexpr int64_t kQueriesInBlock = 4096;

Matrix with_unit_rows(Matrix matrix) {
  for (int64_t i = 0; i < matrix.rows(); ++i) {
    const std::span<float> row = matrix.row(i);
    double squares = 0;
#pragma omp simd reduction(+ : squares)
    for (size_t c = 0; c < row.size(); ++c)  // NOLINT(modernize-loop-convert)
      squares += static_cast<double>(row[c]) * row[c];
    if (squares == 0) continue;
    const double scale = 1 / std::sqrt(squares);
    for (float& value : row) value = static_cast<float>(value * scale);
  }
  return matrix;
}

bool is_nearer(const Neighbour& a, const Neighbour& b) {
  return a.cosine > b.cosine || (a.cosine == b.cosine && a.row < b.row);
}

/// Keeps `candidate` if it is among the `count` nearest so far. `nearest` is a heap with the
/// farthest neighbour on top.
void offer(const Neighbour& candidate, size_t count, std::vector<Neighbour>& nearest) {
  if (nearest.size() == count) {
    if (!is_nearer(candidate, nearest.front())) return;
    std::ranges::pop_heap(nearest, is_nearer);
    nearest.pop_back();
  }
  nearest.push_back(candidate);
  std::ranges::push_heap(nearest, is_nearer);
}

/// Replaces each query's neighbours on this rank with its nearest neighbours over all ranks.
void merge_ranks(ProcessGroup& process_group, size_t count,
                 std::vector<std::vector<Neighbour>>& nearest) {
  struct Candidate {
    size_t query;
    Neighbour neighbour;
  };
  constexpr size_t kQueriesAtOnce = 256;
  for (size_t first = 0; first < nearest.size(); first += kQueriesAtOnce) {
    std::vector<Candidate> own;
    for (size_t query = first; query < std::min(first + kQueriesAtOnce, nearest.size()); ++query) {
      for (const Neighbour& neighbour : nearest[query]) own.push_back({query, neighbour});
      nearest[query].clear();
    }
    for (const auto& [query, neighbour] : joined(process_group, own))
      offer(neighbour, count, nearest[query]);
  }
}

}  // namespace

std::vector<std::vector<Neighbour>> nearest_neighbours(Backend& backend, const Examples& known,
                                                       const Matrix& queries, int64_t count,
                                                       ProcessGroup& process_group) {
  const Matrix directions = with_unit_rows(queries);
  std::vector<std::vector<Neighbour>> nearest(queries.rows());
  known.for_each_block(0, known.rows(), kKnownInBlock, [&](const Matrix& block, auto rows) {
    for_each_product_row(backend, directions, with_unit_rows(block),
                         [&](int64_t query, std::span<const float> cosines) {
                           std::vector<Neighbour>& found = nearest[query];
                           for (size_t i = 0; i < cosines.size(); ++i) {
                             if (std::ssize(found) < count || cosines[i] > found.front().cosine)
                               offer({cosines[i], rows[i]}, count, found);
                           }
                         });
  });
  if (process_group.size() > 1) merge_ranks(process_group, count, nearest);
  for (std::vector<Neighbour>& found : nearest) std::ranges::sort_heap(found, is_nearer);
  return nearest;
}

int64_t neighbours_for(std::span<const int32_t> labels) {
  std::vector<int64_t> sizes(std::ranges::max(labels) + 1);
  for (const int32_t label : labels) ++sizes[label];
  std::erase(sizes, 0);
  std::ranges::sort(sizes);
  const int64_t least = std::min<int64_t>(10, sizes[sizes.size() / 2]);
  return std::clamp<int64_t>(sizes.front(), least, 200);
}

std::vector<int32_t> knn_predict(Backend& backend, const Examples& train, const Matrix& queries,
                                 KnnSettings settings, ProcessGroup& process_group) {
  std::vector<int32_t> predictions;
  std::vector<double> votes(std::ranges::max(train.labels) + 1);
  const int64_t count =
      settings.neighbours > 0 ? settings.neighbours : neighbours_for(train.labels);
  for (const auto& nearest : nearest_neighbours(backend, train, queries, count, process_group)) {
    std::ranges::fill(votes, 0);
    // Weights are relative to the nearest neighbour, so that no temperature makes them overflow.
    for (const auto& [cosine, row] : nearest)
      votes[train.labels[row]] += std::exp((cosine - nearest[0].cosine) / settings.temperature);
    predictions.push_back(static_cast<int32_t>(std::ranges::max_element(votes) - votes.begin()));
  }
  return predictions;
}

std::vector<int32_t> knn_classify(Backend& backend, const Examples& train, const Examples& queries,
                                  KnnSettings settings, ProcessGroup& process_group) {
  std::vector<int32_t> predictions;
  for (int64_t first = 0; first < queries.rows(); first += kQueriesInBlock) {
    const int64_t count = std::min(kQueriesInBlock, queries.rows() - first);
    Matrix block{queries.columns, std::vector<float>(count * queries.columns)};
    for (int64_t i = 0; i < count; ++i) {
      if (!queries.read(first + i, block.row(i))) std::ranges::fill(block.row(i), 0);
    }
    // One rank holds each row and the others contribute zeros, so the sum gathers the block.
    sum_over(process_group, std::span(block.values));
    const std::vector<int32_t> more = knn_predict(backend, train, block, settings, process_group);
    predictions.insert(predictions.end(), more.begin(), more.end());
  }
  return predictions;
}

}  // namespace passl
