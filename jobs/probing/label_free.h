#pragma once

#include "jobs/inference/feature_extractor.h"
#include "jobs/output/metrics.h"

/// Scores that need no labels, by which a sweep without a probe ranks its trials.
namespace passl {

/// Returns `view_retrieval`, `effective_rank` and `feature_spread`, measured on a fixed sample of
/// the dataset. The extractor's process group must have only one rank.
Metrics score_without_labels(FeatureExtractor& extractor, const Dataset& dataset);

}  // namespace passl
