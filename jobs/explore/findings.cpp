#include "jobs/explore/findings.h"

#include <algorithm>
#include <cmath>

#include "backends/backends.h"
#include "core/support/stopwatch.h"
#include "core/support/text.h"
#include "eval/explore/selection.h"
#include "jobs/explore/duplicates.h"
#include "jobs/output/console.h"

namespace passl {
namespace {

constexpr int64_t kMostOnMap = 3000;

void list_oddities(Findings& found) {
  found.duplicates.resize(std::ranges::max(found.duplicate_groups) + 1);
  for (int64_t row = 0; row < std::ssize(found.outlier_scores); ++row) {
    if (found.duplicate_groups[row] != kNoGroup)
      found.duplicates[found.duplicate_groups[row]].push_back(row);
    if (found.outlier_scores[row] > kOutlierThreshold) found.outliers.push_back(row);
  }
  std::ranges::stable_sort(found.outliers, std::greater(),
                           [&](int64_t row) { return found.outlier_scores[row]; });
}

/// Outliers and spare copies are not worth a label. If every image has a label, those are taken for
/// the names of folders, such as dates, and are ignored.
std::vector<int64_t> choose_rows(Backend& backend, const Collection& collection,
                                 const Findings& found, int64_t count) {
  const std::vector<int32_t>& labels = collection.labels.of_image;
  const bool has_gaps = std::ranges::count(labels, kUnlabelled) > 0;
  const auto is_labelled = [&](int64_t row) { return has_gaps && labels[row] != kUnlabelled; };
  std::vector<int64_t> stand_ins;  // for each group of duplicates
  stand_ins.reserve(found.duplicates.size());
  for (const std::vector<int64_t>& rows : found.duplicates)
    stand_ins.push_back(std::ranges::max(rows, {}, is_labelled));
  std::vector<int64_t> candidates;
  std::vector<int64_t> labelled;
  for (int64_t row = 0; row < collection.size(); ++row) {
    const int32_t group = found.duplicate_groups[row];
    if (is_labelled(row)) {
      labelled.push_back(row);
    } else if (found.outlier_scores[row] <= kOutlierThreshold &&
               (group == kNoGroup || stand_ins[group] == row)) {
      candidates.push_back(row);
    }
  }
  if (std::ssize(candidates) < count) {
    console::warn(
        fmt::format("only {} selected, since the others are labelled, outliers or duplicates",
                    counted(std::ssize(candidates), "image")));
  }
  return select_for_labelling(backend, collection.directions, candidates, labelled, count);
}

}  // namespace

int64_t Findings::cluster_count() const { return std::ranges::max(clustering.clusters) + 1; }

int64_t Findings::spare_copies() const {
  return std::ssize(duplicate_groups) - std::ranges::count(duplicate_groups, kNoGroup) -
         std::ssize(duplicates);
}

Findings examine(const Collection& collection, const ExploreRequest& request) {
  const std::unique_ptr<Backend> backend = make_cpu_backend();
  const Matrix& directions = collection.directions;
  const int threads = cpu_thread_count();
  Stopwatch watch;
  const auto say_done = [&](const char* work) {
    console::say(
        fmt::format("{} in {}", work, console::duration(std::exchange(watch, {}).seconds())));
  };
  console::set_status(fmt::format("searching for the neighbours of {} images", collection.size()));
  const NeighbourGraph graph = find_neighbour_graph(*backend, directions, {.threads = threads});
  console::set_status("");
  say_done("neighbours");
  Findings found{.duplicate_groups = find_duplicate_groups(*backend, collection, graph, threads)};
  say_done("duplicates");
  found.outlier_scores = outlier_scores(graph, found.duplicate_groups);
  found.contradictions = contradicted_labels(graph, collection.labels.of_image);
  list_oddities(found);
  const int64_t usual = std::clamp<int64_t>(std::lround(std::sqrt(collection.size()) / 2), 1, 40);
  found.clustering =
      cluster_rows(*backend, directions, fixed_sample(collection.size(), collection.size()),
                   request.clusters > 0 ? request.clusters : usual);
  if (request.select > 0) found.selected = choose_rows(*backend, collection, found, request.select);
  found.mapped_rows = fixed_sample(collection.size(), kMostOnMap);
  found.map = map_of(*backend, rows_at(directions, found.mapped_rows));
  say_done("clusters and map");
  return found;
}

}  // namespace passl
