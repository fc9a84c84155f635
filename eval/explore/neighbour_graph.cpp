#include "eval/explore/neighbour_graph.h"

#include <algorithm>
#include <cmath>
#include <set>

#ifdef PASSL_HAS_HNSWLIB
#include <hnswlib/hnswlib.h>
#endif

#include "core/support/interruption.h"
#include "core/support/random.h"
#include "core/support/threads.h"
#include "eval/explore/clusters.h"
#include "eval/probes/knn.h"

namespace passl {
namespace {

/// Fills in a row's edges with the nearest of the `candidates`, of which there must be enough.
void keep_nearest(const Matrix& directions, int64_t row, std::span<const int64_t> candidates,
                  NeighbourGraph& graph) {
  std::vector<NeighbourGraph::Edge> edges;
  for (const int64_t other : candidates) {
    const float distance = 1 - dot_product(directions.row(row), directions.row(other));
    if (other != row) edges.push_back({static_cast<int32_t>(other), std::max(distance, 0.0F)});
  }
  std::ranges::sort(edges, {}, [](const NeighbourGraph::Edge& edge) {
    return std::pair(edge.distance, edge.row);
  });
  std::copy_n(edges.begin(), graph.degree, graph.edges.begin() + row * graph.degree);
}

void search_exactly(Backend& backend, const Matrix& directions, NeighbourGraph& graph) {
  const Examples known(directions.columns, std::vector<int32_t>(graph.rows),
                       [&](int64_t row, std::span<float> to) {
                         return std::ranges::copy(directions.row(row), to.begin()), true;
                       });
  int64_t row = 0;
  for (const std::vector<Neighbour>& nearest :
       nearest_neighbours(backend, known, directions, graph.degree + 1)) {
    std::vector<int64_t> candidates(nearest.size());
    std::ranges::transform(nearest, candidates.begin(), &Neighbour::row);
    keep_nearest(directions, row++, candidates, graph);
  }
}

#ifdef PASSL_HAS_HNSWLIB

/// Orders the rows so that similar ones are together. The index then works within the processor's
/// cache, however many rows there are. A random sample comes first, and gives it the long links by
/// which the others find their places.
std::vector<int64_t> order_by_place(Backend& backend, const Matrix& rows) {
  constexpr int64_t kRowsInPlace = 2000;
  const std::vector<int64_t> all = fixed_sample(rows.rows(), rows.rows());
  const Clustering places =
      cluster_rows(backend, rows, all, std::min<int64_t>(1000, 1 + rows.rows() / kRowsInPlace));
  std::vector<int64_t> order(all.size());
  for (const int64_t i : all) order[i] = Random(0).at("index").permuted(i, rows.rows());
  std::ranges::stable_sort(order.begin() + rows.rows() / 10, order.end(), {},
                           [&](int64_t row) { return places.clusters[row]; });
  return order;
}

/// The index holds only the first principal coordinates, and its candidates are then compared in
/// full. One thread builds it, because the order of insertion decides its links.
void search_in_index(Backend& backend, const Matrix& directions, int threads,
                     NeighbourGraph& graph) {
  constexpr int64_t kIndexedColumns = 64;
  constexpr size_t kLinks = 12;
  constexpr size_t kCandidates = 48;
  const Matrix reduced = directions.columns > kIndexedColumns
                             ? principal_coordinates(backend, directions, kIndexedColumns)
                             : directions;
  const std::vector<int64_t> order = order_by_place(backend, directions);
  hnswlib::L2Space space(reduced.columns);
  hnswlib::HierarchicalNSW<float> index(&space, graph.rows, kLinks, kCandidates);
  for (const int64_t row : order) {
    if (row % 1024 == 0) Interruption::check();
    index.addPoint(reduced.row(row).data(), row);
  }
  run_on_threads(graph.rows, threads, [&](int64_t place) {
    const int64_t row = order[place];
    std::vector<int64_t> candidates;
    // The index numbers its nodes in the order of insertion, so a search can begin at the row
    // itself.
    auto found = index.searchBaseLayerST<false>(place, reduced.row(row).data(), kCandidates);
    for (; !found.empty(); found.pop()) candidates.push_back(order[found.top().second]);
    // Among many equal rows, a search can run out of links.
    for (int64_t next = 0; std::ssize(candidates) <= graph.degree; ++next) {
      const int64_t other = order[(place + next) % graph.rows];
      if (std::ranges::count(candidates, other) == 0) candidates.push_back(other);
    }
    keep_nearest(directions, row, candidates, graph);
  });
  // A row that was inserted in the wrong place would pass for an outlier, so the loneliest are
  // searched for again, more widely.
  std::vector<int64_t> lonely = order;
  std::ranges::stable_sort(lonely, std::greater(),
                           [&](int64_t row) { return graph.of(row).back().distance; });
  run_on_threads(graph.rows / 20, threads, [&](int64_t rank) {
    const int64_t row = lonely[rank];
    std::set<int64_t> candidates;
    for (const NeighbourGraph::Edge& edge : graph.of(row)) candidates.insert(edge.row);
    for (auto found = index.searchKnn(reduced.row(row).data(), 6 * kCandidates); !found.empty();
         found.pop()) {
      if (found.size() <= kCandidates) candidates.insert(static_cast<int64_t>(found.top().second));
    }
    keep_nearest(directions, row, std::vector(candidates.begin(), candidates.end()), graph);
  });
}

#endif

}  // namespace

NeighbourGraph find_neighbour_graph(Backend& backend, const Matrix& directions,
                                    NeighbourSearchSettings settings) {
  NeighbourGraph graph{.rows = directions.rows(),
                       .degree = std::min(settings.degree, directions.rows() - 1)};
  graph.edges.resize(graph.rows * graph.degree);
#ifdef PASSL_HAS_HNSWLIB
  if (graph.rows > settings.most_exact_rows) {
    search_in_index(backend, directions, settings.threads, graph);
    return graph;
  }
#endif
  search_exactly(backend, directions, graph);
  return graph;
}

}  // namespace passl
