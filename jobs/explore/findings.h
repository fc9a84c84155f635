#pragma once

#include "eval/explore/clusters.h"
#include "eval/explore/map.h"
#include "eval/explore/oddities.h"
#include "jobs/explore/collection.h"

/// Works out all that `passl_data explore` reports.
namespace passl {

struct Findings {
  // These three have an entry for each row of the collection.
  std::vector<int32_t> duplicate_groups{};
  std::vector<float> outlier_scores{};
  Clustering clustering{};

  std::vector<std::vector<int64_t>> duplicates{};  // the rows of each group
  std::vector<int64_t> outliers{};                 // the strongest first
  std::vector<Contradiction> contradictions{};
  std::vector<int64_t> selected{};
  std::vector<int64_t> mapped_rows{};  // a sample, in ascending order
  std::vector<MapPoint> map{};         // the place of each of those

  int64_t cluster_count() const;
  /// The rows that would go if each group of duplicates kept one.
  int64_t spare_copies() const;
};

Findings examine(const Collection& collection, const ExploreRequest& request);

}  // namespace passl
