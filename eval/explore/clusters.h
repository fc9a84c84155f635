#pragma once

#include "eval/explore/directions.h"

/// Groups directions by spherical k-means.
namespace passl {

/// Each vector has an entry for each of the rows that were clustered.
struct Clustering {
  std::vector<int32_t> clusters{};  // numbered from the largest to the smallest
  std::vector<float> cosines{};     // to the cluster's centre
};

/// Divides the `chosen` rows of `directions` into at most `count` clusters. The centres are fitted
/// to a sample, so the time is linear in the rows.
Clustering cluster_rows(Backend& backend, const Matrix& directions, std::span<const int64_t> chosen,
                        int64_t count);

/// Returns, for each cluster, the places of its members in `clustering`, the most typical first.
std::vector<std::vector<int64_t>> members_of(const Clustering& clustering);

}  // namespace passl
