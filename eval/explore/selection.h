#pragma once

#include "eval/explore/clusters.h"

/// Chooses the images that are most worth labelling.
namespace passl {

/// Returns `count` of the `candidates`, or all of them if there are fewer. It makes a cluster for
/// each label that there will be, and takes the most typical row of the clusters with the fewest
/// `labelled` rows, the largest first. With few labels, typical images teach more than hard ones
/// (Hacohen et al., 2022).
std::vector<int64_t> select_for_labelling(Backend& backend, const Matrix& directions,
                                          std::span<const int64_t> candidates,
                                          std::span<const int64_t> labelled, int64_t count);

}  // namespace passl
