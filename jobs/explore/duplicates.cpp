#include "jobs/explore/duplicates.h"

#include <algorithm>
#include <numeric>

#include "core/support/stopwatch.h"
#include "core/support/threads.h"
#include "data/inspect/sketch.h"
#include "eval/explore/oddities.h"
#include "jobs/datasets/parallel_read.h"
#include "jobs/output/console.h"

namespace passl {
namespace {

using RowPair = std::pair<int32_t, int32_t>;

/// The sketches of a dataset. The first 270 MB of them are kept, and the others are made again.
class Sketches {
 public:
  Sketches(const Dataset& images, int threads)
      : images_(images),
        kept_(std::min<int64_t>(images.size(), 1 << 16)),
        outlines_{kOutlineSize, std::vector<float>(kOutlineSize * images.size())} {
    const auto draw = [&](ReadResult& result) {
      const Sketch sketch(result.image);
      std::ranges::copy(sketch.outline(), outlines_.row(result.index).begin());
      normalize(outlines_.row(result.index));
      if (result.index < std::ssize(kept_)) kept_[result.index] = sketch;
    };
    read_in_parallel(images, threads, draw, [](int64_t /*index*/, const ReadResult& /*result*/) {});
  }

  const Matrix& outlines() const { return outlines_; }

  /// An image that can no longer be read matches nothing.
  double mismatch_of(RowPair rows) const try {
    return mismatch(at(rows.first), at(rows.second));
  } catch (const BadImage&) {
    return 1;
  }

 private:
  static constexpr int64_t kOutlineSize = int64_t{Sketch::kOutlineSide} * Sketch::kOutlineSide;

  Sketch at(int64_t row) const {
    thread_local Image buffer;
    const std::optional<Sketch> kept = row < std::ssize(kept_) ? kept_[row] : std::nullopt;
    return kept ? *kept : Sketch(images_.fetch(row, {}, buffer).pixels);
  }

  const Dataset& images_;
  std::vector<std::optional<Sketch>> kept_;
  Matrix outlines_;
};

/// Decides whether two images are duplicates. Where the images all look alike, as parts on a line
/// do, a small mismatch is not enough: it must be well below that of images that are merely
/// similar.
class DuplicateTest {
 public:
  DuplicateTest(const Sketches& sketches, const NeighbourGraph& graph)
      : sketches_(sketches), graph_(graph) {
    std::vector<double> usual;
    for (const int64_t row : fixed_sample(graph.rows, 200))
      usual.push_back(sketches.mismatch_of({row, graph.of(row).back().row}));
    std::ranges::sort(usual);
    surely_same_ = std::max(usual[usual.size() / 20] / 10, 5e-4);
  }

  bool accepts(RowPair rows) const {
    const double own = sketches_.mismatch_of(rows);
    if (own > kLargestMismatch) return false;
    return own <= surely_same_ ||
           (stands_out(rows, own) && stands_out({rows.second, rows.first}, own));
  }

 private:
  static constexpr double kLargestMismatch = 0.15;

  /// The nearest neighbours may be further copies, so it is the others that count.
  bool stands_out(RowPair rows, double own) const {
    return std::ranges::all_of(
        graph_.of(rows.first).subspan(graph_.degree / 4), [&](const NeighbourGraph::Edge& edge) {
          return edge.row == rows.second || sketches_.mismatch_of({rows.first, edge.row}) > 3 * own;
        });
  }

  const Sketches& sketches_;
  const NeighbourGraph& graph_;
  double surely_same_;
};

std::vector<RowPair> pairs_by_pixels(Backend& backend, const Dataset& images,
                                     const NeighbourGraph& graph, int threads) {
  constexpr int64_t kCandidatesOfEachKind = 3;
  constexpr int64_t kPairsAtOnce = 1024;
  const Sketches sketches(images, threads);
  const NeighbourGraph by_outline = find_neighbour_graph(
      backend, sketches.outlines(), {.degree = kCandidatesOfEachKind, .threads = threads});
  std::vector<RowPair> pairs;
  for (int32_t row = 0; row < graph.rows; ++row) {
    for (const NeighbourGraph* each : {&graph, &by_outline}) {
      for (const NeighbourGraph::Edge& edge : each->of(row).first(by_outline.degree))
        pairs.emplace_back(std::minmax(row, edge.row));
    }
  }
  std::ranges::sort(pairs);
  pairs.erase(std::ranges::unique(pairs).begin(), pairs.end());

  const DuplicateTest test(sketches, graph);
  const Stopwatch watch;
  for (int64_t first = 0; first < std::ssize(pairs); first += kPairsAtOnce) {
    const int64_t count = std::min(kPairsAtOnce, std::ssize(pairs) - first);
    run_on_threads(count, threads, [&](int64_t i) {
      if (RowPair& pair = pairs[first + i]; !test.accepts(pair)) pair.second = pair.first;
    });
    console::show_progress("duplicates", first + count, std::ssize(pairs), watch.seconds());
  }
  console::set_status("");
  std::erase_if(pairs, [](const RowPair& pair) { return pair.first == pair.second; });
  return pairs;
}

std::vector<RowPair> pairs_by_features(const NeighbourGraph& graph) {
  constexpr float kShareOfNeighbours = 0.1F;
  std::vector<float> farthest(graph.rows);
  for (int64_t row = 0; row < graph.rows; ++row) farthest[row] = graph.of(row).back().distance;
  const float limit = std::clamp(kShareOfNeighbours * median_of(farthest), 1e-6F, 0.01F);
  std::vector<RowPair> pairs;
  for (int32_t row = 0; row < graph.rows; ++row) {
    for (const auto& [other, distance] : graph.of(row)) {
      if (distance <= limit) pairs.emplace_back(row, other);
    }
  }
  return pairs;
}

/// Returns the connected components that have more than one row.
std::vector<int32_t> components_of(std::span<const RowPair> pairs, int64_t rows) {
  std::vector<int32_t> parents(rows);
  std::iota(parents.begin(), parents.end(), 0);
  const auto root_of = [&](int32_t row) {
    while (parents[row] != row) row = parents[row] = parents[parents[row]];
    return row;
  };
  std::vector<bool> is_paired(rows);
  for (const auto& [a, b] : pairs) {
    const auto [first, second] = std::minmax({root_of(a), root_of(b)});
    parents[second] = first;
    is_paired[a] = is_paired[b] = true;
  }
  std::vector<int32_t> groups(rows, kNoGroup);
  for (int32_t row = 0, count = 0; row < rows; ++row) {
    if (is_paired[row]) groups[row] = root_of(row) == row ? count++ : groups[root_of(row)];
  }
  return groups;
}

}  // namespace

std::vector<int32_t> find_duplicate_groups(Backend& backend, const Collection& collection,
                                           const NeighbourGraph& graph, int threads) {
  return components_of(collection.images
                           ? pairs_by_pixels(backend, *collection.images, graph, threads)
                           : pairs_by_features(graph),
                       graph.rows);
}

}  // namespace passl
