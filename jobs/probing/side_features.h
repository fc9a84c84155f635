#pragma once

#include "eval/features/feature_table.h"
#include "jobs/inference/feature_extractor.h"
#include "jobs/probing/probe_data.h"

/// Gets the features of one side of a probe, from the cache where it has them.
namespace passl {

struct SideFeatures {
  Examples examples;               // in the order of the side's images, with their groups
  std::vector<int64_t> samples{};  // the index of each row's image
  Extraction problems{};
};

/// Puts this rank's rows into `table`, which must be empty and must outlive the result. An image
/// that the model cannot read gets no row. All ranks must call it.
SideFeatures features_of(FeatureExtractor& extractor, const LabelledData& side, FeatureTable& table,
                         size_t cache_bytes);

}  // namespace passl
