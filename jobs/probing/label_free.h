#pragma once

#include "jobs/inference/feature_extractor.h"
#include "jobs/output/metrics.h"

namespace passl {

/// `view_retrieval`, `effective_rank` and `feature_spread`, on a fixed sample of the images.
Metrics score_without_labels(const BackboneRequest& backbone, const Dataset& dataset);

}  // namespace passl
